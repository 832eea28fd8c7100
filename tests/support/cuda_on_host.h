// Just enough of CUDA to run a .cu file on the host. Blocks run in turn. A block's threads are fibers, which take
// turns at each barrier, last thread first: code that lacks a barrier then reads what has not been written yet.

#include <math.h>
#include <string.h>
#include <ucontext.h>

#include <functional>
#include <vector>

#define __global__
#define __device__ static inline
#define __shared__ static

static struct { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;

template <class To, class From> static To reinterpreted(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}
#define __longlong_as_double reinterpreted<double, long long>
#define __double_as_longlong reinterpreted<long long, double>

template <class T> static void atomicAdd(T* place, T amount) { *place += amount; }

struct Fiber {
  ucontext_t context;
  bool is_finished;
  char stack[1 << 15];
};
static ucontext_t scheduler;
static std::vector<Fiber> fibers;
static std::function<void()> kernel;

static void __syncthreads() { swapcontext(&fibers[threadIdx.x].context, &scheduler); }

static void live() {
  kernel();
  fibers[threadIdx.x].is_finished = true;
}

static void run_block_with_barriers() {
  fibers.resize(blockDim.x);
  for (Fiber& fiber : fibers) {
    getcontext(&fiber.context);
    fiber.context.uc_stack = {};
    fiber.context.uc_stack.ss_sp = fiber.stack;
    fiber.context.uc_stack.ss_size = sizeof fiber.stack;
    fiber.context.uc_link = &scheduler;
    fiber.is_finished = false;
    makecontext(&fiber.context, live, 0);
  }
  while (!fibers[0].is_finished) {
    for (threadIdx.x = blockDim.x; threadIdx.x-- > 0;) {
      if (!fibers[threadIdx.x].is_finished) swapcontext(&scheduler, &fibers[threadIdx.x].context);
    }
  }
}

static void launch(unsigned blocks, unsigned threads, bool has_barriers, std::function<void()> body) {
  gridDim.x = blocks, blockDim.x = threads, kernel = body;
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
    if (has_barriers) {
      run_block_with_barriers();
    } else {
      for (threadIdx.x = 0; threadIdx.x < threads; ++threadIdx.x) kernel();
    }
  }
}
