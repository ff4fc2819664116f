#include <thread>
#include <vector>

int main(int argc, char **) {
	std::vector<char> kept(argc == 1 ? 128 << 20 : 0);
	for (int i = 0; i < 32; i++)
		new std::thread([] { std::this_thread::sleep_for(std::chrono::seconds(1)); });
}
