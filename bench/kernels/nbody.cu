// The gravity of all bodies on each. A thread has `bodies` of them. The block's rows share out the others, which
// they read from memory or from a tile in shared memory, and add up their parts at the end.
__global__ void nbody(float4* __restrict__ pulls, const float4* __restrict__ all, int n) {
  constexpr int threads = block_size_x * block_size_y;
  __shared__ float4 tile[threads];
  const int thread = threadIdx.y * block_size_x + threadIdx.x;
  const int first = blockIdx.x * block_size_x * bodies + threadIdx.x;

  float4 own[bodies], pull[bodies] = {};
  for (int b = 0; b < bodies; ++b) own[b] = all[min(first + b * block_size_x, n - 1)];

  for (int start = 0; start < n; start += threads) {
    if (use_shared) {
      __syncthreads();
      tile[thread] = all[start + thread];
      __syncthreads();
    }
    const float4* others = (use_shared ? tile : all + start) + threadIdx.y * block_size_x;
#pragma unroll loop_unroll_factor
    for (int j = 0; j < block_size_x; ++j) {
      const float4 other = others[j];
      for (int b = 0; b < bodies; ++b) {
        const float x = other.x - own[b].x, y = other.y - own[b].y, z = other.z - own[b].z;
        const float nearness = rsqrtf(x * x + y * y + z * z + 0.01f);
        const float force = other.w * nearness * nearness * nearness;
        pull[b].x += force * x;
        pull[b].y += force * y;
        pull[b].z += force * z;
      }
    }
  }

  for (int b = 0; b < bodies; ++b) {
    __syncthreads();
    tile[thread] = pull[b];
    __syncthreads();
    if (threadIdx.y > 0 || first + b * block_size_x >= n) continue;
    float4 sum = {};
#pragma unroll 1
    for (int part = threadIdx.x; part < threads; part += block_size_x) {
      sum.x += tile[part].x;
      sum.y += tile[part].y;
      sum.z += tile[part].z;
    }
    pulls[first + b * block_size_x] = sum;
  }
}
