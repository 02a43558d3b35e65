// SMO on many problems at once, one thread block each, with the steps of backends/reference.py.
// A problem stays on the card until it is solved: the host is not asked between steps.

#ifndef THREADS
#define THREADS 1024
#endif
#define NONE (-1e300)

// A row of the table that batching.py builds. The problems' variables lie end to end, `total` in all: `all_rows` has
// each one's row in its matrix, and `state` has beta, gradient, lower, upper, group and diagonal, each `total` long.
struct Task {
    const double *matrix;  // A whole Gram matrix, which many problems may share.
    long long stride;
    long long first;
    long long size;
    double target;
};

struct Best {
    double value;
    int index;
};

// The block's largest value, at its lowest index. Every thread must call it, and every thread gets the answer.
__device__ Best block_best(Best own) {
    __shared__ double values[THREADS];
    __shared__ int indices[THREADS];
    const int me = threadIdx.x;
    values[me] = own.value;
    indices[me] = own.index;
    __syncthreads();
    for (int half = THREADS / 2; half > 0; half /= 2) {
        if (me < half) {
            const double rival = values[me + half];
            if (rival > values[me] || (rival == values[me] && indices[me + half] < indices[me])) {
                values[me] = rival;
                indices[me] = indices[me + half];
            }
        }
        __syncthreads();
    }
    const Best best = {values[0], indices[0]};
    __syncthreads();
    return best;
}

__device__ void offer(Best &best, double value, int index) {
    if (value > best.value) {
        best.value = value;
        best.index = index;
    }
}

__device__ double curvature_of(double own, double other, double between) {
    return fmax(own + other - 2 * between, 2.220446049250313e-16 * (fabs(own) + fabs(other)) + 2e-100);
}

// `step_counts` brings the steps that each block may take, and returns those that it took.
extern "C" __global__ void __launch_bounds__(THREADS)
smo(const Task *tasks, const long long *all_rows, double *state, long long total, long long *step_counts) {
    const Task task = tasks[blockIdx.x];
    const int size = (int)task.size, me = threadIdx.x;
    const long long *rows = all_rows + task.first;
    double *beta = state + task.first, *gradient = beta + total;
    const double *lower = gradient + total, *upper = lower + total, *group = upper + total, *diagonal = group + total;
    const long long max_steps = step_counts[blockIdx.x];

    Best last_group = {0, 0};
    for (int k = me; k < size; k += THREADS) offer(last_group, group[k], k);
    const int groups = 1 + (int)block_best(last_group).value;

    long long steps = 0;
    for (; steps < max_steps; steps++) {
        double gap = NONE;
        int i = 0;
        for (int member = 0; member < groups; member++) {
            Best rise = {NONE, 0}, fall = {NONE, 0};
            for (int k = me; k < size; k += THREADS) {
                if (group[k] != member) continue;
                if (beta[k] < upper[k]) offer(rise, -gradient[k], k);
                if (beta[k] > lower[k]) offer(fall, gradient[k], k);
            }
            rise = block_best(rise);
            fall = block_best(fall);
            if (rise.value + fall.value > gap) {
                gap = rise.value + fall.value;
                i = rise.index;
            }
        }
        if (!(gap > task.target)) break;

        const double *row_i = task.matrix + rows[i] * task.stride;
        Best partner = {0, 0};
        for (int k = me; k < size; k += THREADS) {
            const double slope = gradient[k] - gradient[i];
            if (slope > 0 && group[k] == group[i] && beta[k] > lower[k])
                offer(partner, slope * slope / curvature_of(diagonal[i], diagonal[k], row_i[rows[k]]), k);
        }
        partner = block_best(partner);
        if (!(partner.value > 0)) break;

        const int j = partner.index;
        const double *row_j = task.matrix + rows[j] * task.stride;
        const double room_i = upper[i] - beta[i], room_j = beta[j] - lower[j];
        const double curvature = curvature_of(diagonal[i], diagonal[j], row_i[rows[j]]);
        const double step = fmin((gradient[j] - gradient[i]) / curvature, fmin(room_i, room_j));
        __syncthreads();  // Every thread has read the old values.
        if (me == 0) {
            beta[i] = step == room_i ? upper[i] : fmin(beta[i] + step, upper[i]);
            beta[j] = step == room_j ? lower[j] : fmax(beta[j] - step, lower[j]);
        }
        for (int k = me; k < size; k += THREADS) gradient[k] += step * (row_i[rows[k]] - row_j[rows[k]]);
        __syncthreads();
    }
    if (me == 0) step_counts[blockIdx.x] = steps;
}

// gradient += K beta, with a thread for each variable and `blocks_each` blocks for each problem.
extern "C" __global__ void __launch_bounds__(THREADS)
gradients(const Task *tasks, const long long *all_rows, double *state, long long total, long long blocks_each) {
    const Task task = tasks[blockIdx.x / blocks_each];
    const long long k = blockIdx.x % blocks_each * THREADS + threadIdx.x;
    if (k >= task.size) return;
    const long long *rows = all_rows + task.first;
    const double *beta = state + task.first;
    const double *column = task.matrix + rows[k];
    double sum = 0;
    for (long long j = 0; j < task.size; j++)
        if (beta[j] != 0) sum += beta[j] * column[rows[j] * task.stride];
    state[total + task.first + k] += sum;
}
