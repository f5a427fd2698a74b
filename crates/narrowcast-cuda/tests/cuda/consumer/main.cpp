#include <iostream>
#include <narrowcast.cuh>

int main() { std::cout << narrowcast::float8_e4m3fn(0.3f); }
