// A thread for each row: how many values it has (-1 if one is infinite), and a fingerprint of them.

template <class Real> __device__ void survey(
    const Real* rows, long long count, long long steps, const unsigned long long* salts, int* present,
    unsigned long long* prints
) {
    const long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    unsigned long long print = 0;
    int seen = 0;
    bool infinite = false;
    for (long long step = 0; step < steps; step++) {
        const Real value = rows[i * steps + step];
        if (value != value) continue;
        seen++;
        infinite |= isinf(value);
        unsigned long long bits = 0;
        memcpy(&bits, &value, sizeof(Real));
        const unsigned long long word = ((value == 0 ? 0 : bits ^ (bits >> 32)) + salts[step]) * salts[step];
        print += word ^ (word >> 29);
    }
    present[i] = infinite ? -1 : seen;
    prints[i] = print;
}

extern "C" __global__ void survey_floats(
    const float* rows, long long count, long long steps, const unsigned long long* salts, int* present,
    unsigned long long* prints
) {
    survey(rows, count, steps, salts, present, prints);
}

extern "C" __global__ void survey_doubles(
    const double* rows, long long count, long long steps, const unsigned long long* salts, int* present,
    unsigned long long* prints
) {
    survey(rows, count, steps, salts, present, prints);
}
