// Runs `check<T>` on a GPU and on the host, and compares the two.
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

// Enough for every 16-bit code.
constexpr int input_count = 1 << 16;

struct input {
  u64 a, b;
};

// `a` is read as a double, as a float and as a code. Most are near the formats' ranges, and end in
// zeros, so that there are ties. The lowest 16 bits of `b` count up.
inline std::vector<input> make_inputs() {
  std::mt19937_64 random(1);
  std::vector<input> inputs;
  for (u64 i = 0; i < input_count; i++) {
    u64 sparse = random(), exponent = random() % 50;
    sparse <<= random() % 64;
    u64 sign = random() & 1;
    u64 wide = sign << 63 | (1023 - 30 + exponent) << 52 | sparse >> 12;
    u64 narrow = sign << 31 | (127 - 30 + exponent) << 23 | sparse >> 41;
    u64 subnormal = sign << 31 | sparse >> 41;
    u64 infinite_or_nan = subnormal | 0x7F800000;
    u64 choices[] = {wide,      wide ^ 1,        narrow,   narrow ^ 1,
                     subnormal, infinite_or_nan, random(), random()};
    u64 a = choices[random() % 8], b = random();
    inputs.push_back({a, b >> random() % 64 << 16 | i});
  }
  return inputs;
}

inline void succeed(cudaError_t error) {
  if (error == cudaSuccess) return;
  fprintf(stderr, "%s\n", cudaGetErrorString(error));
  exit(2);
}

template <class T> __global__ void check_on_gpu(const input* inputs, u64* outputs) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  results put{outputs + i * most_results};
  check<T>(inputs[i].a, inputs[i].b, put);
}

__global__ void assert_on_gpu(const input* inputs) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  assertions(inputs[i].a, inputs[i].b);
}

struct comparison {
  std::vector<input> inputs = make_inputs();
  std::vector<u64> outputs = std::vector<u64>(input_count * most_results);
  input* gpu_inputs = nullptr;
  u64* gpu_outputs = nullptr;
  u64 compared = 0, different = 0;

  template <class... Types> void run(list<Types...>) {
    size_t bytes = inputs.size() * sizeof(input);
    succeed(cudaMalloc(&gpu_inputs, bytes));
    succeed(cudaMalloc(&gpu_outputs, outputs.size() * sizeof(u64)));
    succeed(cudaMemcpy(gpu_inputs, inputs.data(), bytes, cudaMemcpyHostToDevice));
    int place = 0;
    (run_one<Types>(place++), ...);
  }

  template <class T> void run_one(int place) {
    size_t bytes = outputs.size() * sizeof(u64);
    check_on_gpu<T><<<input_count / 64, 64>>>(gpu_inputs, gpu_outputs);
    succeed(cudaGetLastError());
    succeed(cudaMemcpy(outputs.data(), gpu_outputs, bytes, cudaMemcpyDeviceToHost));

    bool reported[most_results] = {};
    for (int i = 0; i < input_count; i++) {
      u64 expected[most_results];
      results put{expected};
      check<T>(inputs[i].a, inputs[i].b, put);
      for (int k = 0; k < put.next - expected; k++, compared++) {
        u64 actual = outputs[i * most_results + k];
        if (actual == expected[k]) continue;
        different++;
        if (reported[k]) continue;
        reported[k] = true;
        printf("type %d, result %d, a = %#llx, b = %#llx: %#llx on the GPU, %#llx on the host\n",
               place, k, inputs[i].a, inputs[i].b, actual, expected[k]);
      }
    }
  }
};

int main() {
  comparison all;
  all.run(types{});
  printf("%llu of %llu results differ\n", all.different, all.compared);
  fflush(stdout);
  assert_on_gpu<<<input_count / 64, 64>>>(all.gpu_inputs);
  succeed(cudaGetLastError());
  succeed(cudaDeviceSynchronize());
  return all.different != 0;
}
