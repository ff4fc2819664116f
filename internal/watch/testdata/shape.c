// shape builds process trees that are hard to measure, in ways that a Go
// program can't. The first process is a subreaper; its child takes the steps
// in the arguments. Every process then lives until stdin is closed.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static char *memory;
static size_t length;

static void fail(const char *what) {
	perror(what);
	_exit(1);
}

static void map(size_t mib, int prot, int flags, int fd) {
	length = mib << 20;
	memory = mmap(NULL, length, prot, flags, fd, 0);
	if (memory == MAP_FAILED)
		fail("mmap");
}

static void touch(void) {
	for (size_t i = 0; i < length; i += 4096)
		((volatile char *)memory)[i] = 1;
}

static void ready(void) {
	if (write(1, ".", 1) != 1)
		_exit(1);
}

static void linger(void) {
	char c;
	while (read(0, &c, 1) > 0) {
	}
	_exit(0);
}

static void *steps(void *arguments) {
	for (char **arg = arguments; *arg; arg++) {
		char *step = *arg, *value = strchr(step, '=');
		int n = value ? atoi(++value) : 0;
#define IS(name) (strncmp(step, name, strlen(name)) == 0)
		if (IS("private=")) {
			map(n, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
			touch();
		} else if (IS("shared=")) {
			map(n, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);
			touch();
		} else if (IS("reserve=")) {
			map(n, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
		} else if (IS("file=")) {
			int fd = open(value, O_RDONLY);
			map(lseek(fd, 0, SEEK_END) >> 20, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd);
		} else if (IS("write")) {
			touch();
		} else if (IS("lazy")) {
			if (madvise(memory, length, MADV_FREE))
				fail("madvise");
		} else if (IS("fork=")) { // n more processes take the remaining steps
			while (n-- > 0 && fork() != 0) {
			}
		} else if (IS("vfork")) {
			if (vfork() == 0) {
				ready();
				linger();
			}
		} else if (IS("daemon")) {
			if (fork() != 0 || setsid() < 0 || fork() != 0)
				_exit(0);
		} else if (IS("exec")) {
			*arg = "shape-step";
			execv("/proc/self/exe", arg);
			fail("exec");
		} else if (IS("thread")) { // a new thread goes on, and this one exits
			pthread_t thread;
			pthread_create(&thread, NULL, steps, arg + 1);
			pthread_exit(NULL);
		} else if (IS("undumpable")) {
			prctl(PR_SET_DUMPABLE, 0);
		} else if (IS("name=")) {
			prctl(PR_SET_NAME, value);
		} else if (IS("ready")) {
			ready();
		} else if (IS("pause")) { // until a byte comes on stdin
			char c;
			if (read(0, &c, 1) != 1)
				_exit(0);
		} else {
			fail(step);
		}
	}
	linger();
	return NULL;
}

int main(int argc, char **argv) {
	(void)argc;
	if (strcmp(argv[0], "shape-step") != 0) {
		prctl(PR_SET_CHILD_SUBREAPER, 1);
		if (fork() != 0) {
			while (wait(NULL) > 0) {
			}
			return 0;
		}
	}
	steps(argv + 1);
}
