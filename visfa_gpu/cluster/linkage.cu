// Distances between rows with NULLs, and agglomeration in rounds. A round is find_nearest, pair_up,
// merge_pairs and settle. A cluster lives in the slot of its first row; a slot of size 0 is empty.

#define TILE 16
#define MOST_THREADS 256
#define FAR __int_as_float(0x7f800000)
enum { WARD, AVERAGE, SINGLE };

// A block of TILE * TILE threads for each tile of the matrix. Differences are taken directly, so none cancels.
extern "C" __global__ void distances(
    const double* rows, long long count, long long steps, double apart, long long squared, float* matrix
) {
    __shared__ double down[TILE][TILE + 1], across[TILE][TILE + 1];
    const long long tiles = (count + TILE - 1) / TILE;
    const long long top = blockIdx.x / tiles * TILE, side = blockIdx.x % tiles * TILE;
    const int y = threadIdx.x / TILE, x = threadIdx.x % TILE;
    const double null = __int_as_float(0x7fc00000);
    double total = 0;
    int shared = 0;
    for (long long first = 0; first < steps; first += TILE) {
        const long long step = first + x;
        down[y][x] = step < steps && top + y < count ? rows[(top + y) * steps + step] : null;
        across[y][x] = step < steps && side + y < count ? rows[(side + y) * steps + step] : null;
        __syncthreads();
        for (int k = 0; k < TILE; k++) {
            const double gap = down[y][k] - across[x][k];
            if (gap == gap) total += gap * gap, shared++;
        }
        __syncthreads();
    }
    const long long i = top + y, j = side + x;
    if (i >= count || j >= count) return;
    const double square = shared ? total * steps / shared : apart;
    matrix[i * count + j] = i == j ? FAR : (float)(squared ? square : sqrt(square));
}

// Ties go to the smallest row ^ column. That reads the same from both ends, so equal rows pair off.
__device__ __forceinline__ void consider(float distance, int key, float& best, int& best_key, float& second) {
    if (distance < best || (distance == best && key < best_key)) second = best, best = distance, best_key = key;
    else if (distance < second) second = distance;
}

// A block for each queued row: its nearest cluster, and a bound below which no other can ever come.
// The number of threads is a power of two.
extern "C" __global__ void find_nearest(
    const float* matrix, long long count, const float* sizes, const int* queue, const int* queued,
    long long turn, int* nearest, float* bound
) {
    __shared__ float bests[MOST_THREADS], seconds[MOST_THREADS];
    __shared__ int keys[MOST_THREADS];
    const int t = threadIdx.x;
    for (int item = blockIdx.x; item < queued[turn]; item += gridDim.x) {
        const int i = queue[item];
        float best = FAR, second = FAR;
        int key = 0;
        for (int j = t; j < count; j += blockDim.x)
            if (sizes[j] > 0) consider(matrix[i * count + j], i ^ j, best, key, second);
        for (int half = blockDim.x / 2; half > 0; half /= 2) {
            if (t >= half && t < 2 * half) bests[t] = best, keys[t] = key, seconds[t] = second;
            __syncthreads();
            if (t < half) {
                consider(bests[t + half], keys[t + half], best, key, second);
                second = fminf(second, seconds[t + half]);
            }
        }
        if (t == 0) nearest[i] = i ^ key, bound[i] = second;
        __syncthreads();
    }
}

// A thread for each slot: pair those that are each other's nearest, and list the first of each pair.
extern "C" __global__ void pair_up(
    const float* matrix, long long count, const float* sizes, const int* nearest, long long turn,
    int* partner, int* heads, int* paired, float* height
) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    const int j = nearest[i];
    const bool mutual = sizes[i] > 0 && j != i && nearest[j] == i;
    partner[i] = mutual ? j : -1;
    if (mutual && i < j) {
        heads[atomicAdd(paired + turn, 1)] = i;
        height[j] = matrix[i * count + j];
    }
}

// Lance and Williams: from a cluster of size `own` to the union of two of sizes `a` and `b`.
__device__ __forceinline__ float merged(
    long long method, float to_a, float to_b, float between, float a, float b, float own
) {
    const float nearer = fminf(to_a, to_b);
    if (method == SINGLE) return nearer;
    if (method == AVERAGE) return fmaxf(nearer, (a * to_a + b * to_b) / (a + b));
    return fmaxf(nearer, ((a + own) * to_a + (b + own) * to_b - own * between) / (a + b + own));
}

// A thread for each pair and column. Between two pairs only the earlier works, so no cell has two users.
extern "C" __global__ void merge_pairs(
    float* matrix, long long count, long long method, const float* sizes, const int* partner,
    const int* heads, const int* paired, long long turn, const float* height
) {
    const long long cells = paired[turn] * count, stride = (long long)gridDim.x * blockDim.x;
    for (long long cell = (long long)blockIdx.x * blockDim.x + threadIdx.x; cell < cells; cell += stride) {
        const long long a = heads[cell / count], b = partner[a], c = cell % count, d = partner[c];
        if (sizes[c] == 0 || (d >= 0 && (d < c || c <= a))) continue;
        const float *from_a = matrix + a * count, *from_b = matrix + b * count;
        float distance = merged(method, from_a[c], from_b[c], height[b], sizes[a], sizes[b], sizes[c]);
        if (d >= 0) {
            const float to_d = merged(method, from_a[d], from_b[d], height[b], sizes[a], sizes[b], sizes[d]);
            distance = merged(method, distance, to_d, height[d], sizes[c], sizes[d], sizes[a] + sizes[b]);
        }
        matrix[a * count + c] = matrix[c * count + a] = distance;
    }
}

// A thread for each slot: record the merges, and queue the rows whose nearest cluster is now in doubt.
// Ties can leave a round without a pair. Then all rows are queued, which always gives one.
extern "C" __global__ void settle(
    const float* matrix, long long count, const int* partner, const float* bound, const int* paired,
    long long turn, float* sizes, int* nearest, int* queue, int* queued, int* joined, int* when
) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    const int j = partner[i];
    if (j > i) {
        sizes[i] += sizes[j], sizes[j] = 0;
        joined[j] = i, when[j] = turn;
    } else if (j >= 0 || sizes[i] == 0) {
        return;
    } else if (paired[turn] > 0) {
        const int other = partner[nearest[i]];
        if (other < 0) return;
        nearest[i] = min(nearest[i], other);
        if (matrix[i * count + nearest[i]] <= bound[i]) return;
    }
    queue[atomicAdd(queued + turn + 1, 1)] = i;
}
