// c = a b, for square f32 matrices. A block takes `depth` columns of a and rows of b at a time through shared
// memory, and each thread keeps tile_y by tile_x sums in registers.
__global__ void matmul(float* __restrict__ c, const float* __restrict__ a, const float* __restrict__ b, int n) {
  constexpr int rows = block_size_y * tile_y, columns = block_size_x * tile_x;
  constexpr int threads = block_size_x * block_size_y;
  __shared__ float left[rows][depth + padding], right[depth][columns];
  const int thread = threadIdx.y * block_size_x + threadIdx.x;
  a += blockIdx.y * rows * n;
  b += blockIdx.x * columns;
  c += (blockIdx.y * rows + threadIdx.y) * n + blockIdx.x * columns + threadIdx.x;

  float sums[tile_y][tile_x] = {};
  for (int start = 0; start < n; start += depth) {
    __syncthreads();
#pragma unroll 2
    for (int i = thread; i < rows * depth; i += threads) left[i / depth][i % depth] = a[i / depth * n + start + i % depth];
#pragma unroll 2
    for (int i = thread; i < depth * columns; i += threads) {
      right[i / columns][i % columns] = b[(start + i / columns) * n + i % columns];
    }
    __syncthreads();
#pragma unroll loop_unroll_factor
    for (int k = 0; k < depth; ++k) {
      for (int y = 0; y < tile_y; ++y) {
        for (int x = 0; x < tile_x; ++x) {
          sums[y][x] += left[y * block_size_y + threadIdx.y][k] * right[k][x * block_size_x + threadIdx.x];
        }
      }
    }
  }
  for (int y = 0; y < tile_y; ++y) {
    for (int x = 0; x < tile_x; ++x) c[y * block_size_y * n + x * block_size_x] = sums[y][x];
  }
}
