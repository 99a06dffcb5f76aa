// Plays CUDA blocks on the CPU. Each thread is a fiber that runs until it ends or meets the barrier, so
// a missing __syncthreads() gives a wrong answer every time instead of now and then.
#include <ucontext.h>

#include <cmath>
#include <cstring>
#include <functional>
#include <type_traits>
#include <utility>
#include <vector>

#define __global__
#define __device__
#define __forceinline__ inline
#define __shared__ static
#define __launch_bounds__(...)

using std::isfinite;
using std::isinf;
using std::isnan;

struct Dim { unsigned x = 0; };
static Dim threadIdx, blockIdx, blockDim, gridDim;

template <class A, class B> auto min(A a, B b) { return a < b ? a : b; }
template <class A, class B> auto max(A a, B b) { return a > b ? a : b; }
template <class T> T atomicAdd(T* at, T value) { T old = *at; *at += value; return old; }
template <class T> T atomicMin(T* at, T value) { T old = *at; *at = min(old, value); return old; }
template <class T> T atomicMax(T* at, T value) { T old = *at; *at = max(old, value); return old; }
inline float __int_as_float(int bits) { float value; memcpy(&value, &bits, 4); return value; }
inline int __float_as_int(float value) { int bits; memcpy(&bits, &value, 4); return bits; }
inline unsigned __float_as_uint(float value) { return __float_as_int(value); }

namespace emulator {
constexpr size_t stack_bytes = 1 << 16;
static ucontext_t scheduler;
static std::vector<ucontext_t> fibers;
static std::vector<bool> ended;
static std::function<void()> body;

inline void thread_main() { body(); ended[threadIdx.x] = true; }

inline void play(unsigned blocks, unsigned threads) {
    static std::vector<char> stacks;
    if (stacks.size() < threads * stack_bytes) stacks.resize(threads * stack_bytes);
    gridDim.x = blocks;
    blockDim.x = threads;
    fibers.resize(threads);
    for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++) {
        ended.assign(threads, false);
        for (unsigned t = 0; t < threads; t++) {
            getcontext(&fibers[t]);
            fibers[t].uc_stack = {&stacks[t * stack_bytes], 0, stack_bytes};
            fibers[t].uc_link = &scheduler;
            makecontext(&fibers[t], thread_main, 0);
        }
        // The order flips at each barrier, so that no thread can count on running first.
        for (unsigned round = blockIdx.x, running = threads; running; round++)
            for (unsigned turn = 0; turn < threads; turn++) {
                threadIdx.x = round % 2 ? threads - 1 - turn : turn;
                if (ended[threadIdx.x]) continue;
                swapcontext(&scheduler, &fibers[threadIdx.x]);
                running -= ended[threadIdx.x];
            }
    }
}

// Writes a type as "i8" or "f4", with "*" before it for a pointer.
template <class T> void describe(char*& out) {
    using Element = std::remove_cv_t<std::remove_pointer_t<T>>;
    if (std::is_pointer_v<T>) *out++ = '*';
    *out++ = std::is_floating_point_v<Element> ? 'f' : 'i';
    *out++ = '0' + sizeof(Element);
    *out++ = ' ';
}

template <class... T> void signature(void (*)(T...), char* out) { (describe<T>(out), ...); }

template <class... T, size_t... I>
void call(void (*kernel)(T...), void** arguments, std::index_sequence<I...>) {
    kernel(*static_cast<T*>(arguments[I])...);
}

template <class... T> void launch(void (*kernel)(T...), unsigned blocks, unsigned threads, void** arguments) {
    body = [=] { call(kernel, arguments, std::index_sequence_for<T...>{}); };
    play(blocks, threads);
}
}  // namespace emulator

inline void __syncthreads() { swapcontext(&emulator::fibers[threadIdx.x], &emulator::scheduler); }
