// Counts events into a table of cells for each pair of features. cells.py has the CPU twin.
constexpr int SIDE = 9;
constexpr int CELLS = SIDE * SIDE;
constexpr int SHARED_CELLS = 128 * CELLS;

// One thread block takes one pair and one share of the events.
// codes: (feature, events); group: (events); pairs: (pair, 2); counts: (pair, groups, CELLS), zeroed.
extern "C" __global__ void count_cells(const unsigned char* codes, const int* group, const int* pairs,
                                       int* counts, long long events, long long groups, long long shares) {
    __shared__ int nearby[SHARED_CELLS];
    const long long pair = blockIdx.x / shares, share = blockIdx.x % shares;
    const unsigned char* first = codes + pairs[2 * pair] * events;
    const unsigned char* second = codes + pairs[2 * pair + 1] * events;
    const long long cells = groups * CELLS;
    int* total = counts + pair * cells;
    // With many classes the table outgrows shared memory, and the counts go straight to the total.
    const bool fits = cells <= SHARED_CELLS;
    if (fits)
        for (int cell = threadIdx.x; cell < cells; cell += blockDim.x) nearby[cell] = 0;
    __syncthreads();
    const long long stop = events * (share + 1) / shares;
    for (long long event = events * share / shares + threadIdx.x; event < stop; event += blockDim.x) {
        const int cell = group[event] * CELLS + first[event] * SIDE + second[event];
        if (fits) atomicAdd(&nearby[cell], 1);
        else atomicAdd(&total[cell], 1);
    }
    __syncthreads();
    if (fits)
        for (int cell = threadIdx.x; cell < cells; cell += blockDim.x)
            if (nearby[cell]) atomicAdd(&total[cell], nearby[cell]);
}
