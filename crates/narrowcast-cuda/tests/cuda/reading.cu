// Reads each line as every float type, and writes the code, or - if the line is not one number.
#include <iostream>
#include <sstream>

#include "narrowcast.cuh"

using namespace narrowcast;

template <class T> void read_as(const std::string& line) {
  std::istringstream text(line);
  if (T x; text >> x && text.peek() == EOF) std::cout << +x.raw() << ' ';
  else std::cout << "- ";
}

template <class... Types> void read_as_each(const std::string& line) {
  (read_as<Types>(line), ...);
}

int main() {
  for (std::string line; std::getline(std::cin, line); std::cout << '\n') {
    read_as_each<float16, bfloat16, tf32, float8_e4m3fn, float8_e5m2fnuz, float8_e8m0fnu,
                 float4_e2m1fn>(line);
  }
}
