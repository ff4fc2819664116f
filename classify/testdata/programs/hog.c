/* Touches 128 MiB. With an argument it does not check its allocations. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
	for (int i = 0; i < 128; i++) {
		char *p = malloc(1 << 20);
		if (!p && argc == 1) {
			perror("malloc");
			return 1;
		}
		memset(p, 1, 1 << 20);
	}
}
