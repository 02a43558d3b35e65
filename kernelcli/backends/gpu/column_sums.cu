// For each pair of rows, a sum over their columns: `column_sums` of backends/reference.py, in one launch.

#ifndef SIDE
#define SIDE 16
#endif

// In the order of TERMS in reference.py. Each is 0 where both values are, so a square's edge is padded with zeros.
__device__ double term_of(long long term, double x, double z) {
    const double difference = x - z;
    if (term == 0) return difference * difference;
    if (term == 1) return fabs(difference);
    if (term == 2) return difference * difference / (x + z > 0 ? x + z : 1);
    return fmin(x, z);
}

// A block adds to one square of `out`, a thread to one entry. The square's rows are read once, SIDE columns at a time.
extern "C" __global__ void __launch_bounds__(SIDE * SIDE)
add_column_sums(double *out, const double *left, const double *right, long long left_rows, long long right_rows,
                long long width, long long term) {
    __shared__ double lefts[SIDE][SIDE + 1];  // The spare column puts each row in another memory bank.
    __shared__ double rights[SIDE][SIDE + 1];
    const int down = threadIdx.x / SIDE;
    const int across = threadIdx.x % SIDE;
    const long long squares_across = (right_rows + SIDE - 1) / SIDE;
    const long long i = blockIdx.x / squares_across * SIDE + down;
    const long long first_j = blockIdx.x % squares_across * SIDE;

    double sum = 0;
    for (long long first = 0; first < width; first += SIDE) {
        const long long column = first + across;
        lefts[down][across] = column < width && i < left_rows ? left[i * width + column] : 0;
        rights[down][across] =
            column < width && first_j + down < right_rows ? right[(first_j + down) * width + column] : 0;
        __syncthreads();
        for (int k = 0; k < SIDE; k++) sum += term_of(term, lefts[down][k], rights[across][k]);
        __syncthreads();
    }
    if (i < left_rows && first_j + across < right_rows) out[i * right_rows + first_j + across] += sum;
}
