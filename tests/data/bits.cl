// Integer and bit-twiddling kernels, for measuring rules on code that has few floats.
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef unsigned long u64;
#define ID (__builtin_amdgcn_workgroup_id_x() * 256 + __builtin_amdgcn_workitem_id_x())
static u32 rol(u32 x, u32 n) { return x << n | x >> (32 - n); }
static u32 ror(u32 x, u32 n) { return x >> n | x << (32 - n); }
static u64 rol64(u64 x, u32 n) { return x << n | x >> (64 - n); }

kernel void sha2_rounds(global u32 *state, global const u32 *block, constant u32 *k) {
  u32 w[16], v[8], id = ID;
  for (int i = 0; i < 16; i++) w[i] = __builtin_bswap32(block[16 * id + i]);
  for (int i = 0; i < 8; i++) v[i] = state[8 * id + i];
#pragma unroll
  for (int i = 0; i < 24; i++) {
    u32 p = w[(i + 1) & 15], q = w[(i + 14) & 15];
    if (i >= 16) w[i & 15] += (ror(p, 7) ^ ror(p, 18) ^ p >> 3) + w[(i + 9) & 15] + (ror(q, 17) ^ ror(q, 19) ^ q >> 10);
    u32 t = v[7] + (ror(v[4], 6) ^ ror(v[4], 11) ^ ror(v[4], 25)) + (v[4] & v[5] ^ ~v[4] & v[6]) + k[i] + w[i & 15];
    u32 u = (ror(v[0], 2) ^ ror(v[0], 13) ^ ror(v[0], 22)) + (v[0] & v[1] ^ v[0] & v[2] ^ v[1] & v[2]);
    for (int j = 7; j > 0; j--) v[j] = v[j - 1];
    v[4] += t, v[0] = t + u;
  }
  for (int i = 0; i < 8; i++) state[8 * id + i] += v[i];
}

kernel void md_rounds(global u32 *state, global const u32 *m) {
  int id = ID;
  u32 a = state[id], b = state[id + 256], c = state[id + 512], d = state[id + 768];
#pragma unroll
  for (int i = 0; i < 20; i++) {
    u32 f = i < 4 ? b & c | ~b & d : i < 8 ? c ^ d & (b ^ c) : i < 12 ? b ^ c ^ d : i < 16 ? c ^ (b | ~d) : b & c | d & (b | c);
    u32 t = b + rol(a + f + m[id * 4 + (i & 3)] + 0x9e3779b9u * (i + 1), 5 + i);
    a = d, d = c, c = b, b = t;
  }
  state[id] = a, state[id + 256] = b, state[id + 512] = c, state[id + 768] = d;
}

kernel void quarter_rounds(global u32 *x, int turns) {
  int id = ID;
  u32 a = x[id], b = x[id + 1], c = x[id + 2], d = x[id + 3];
  for (int i = 0; i < turns; i++) {
    a += b, d = rol(d ^ a, 16), c += d, b = rol(b ^ c, 12);
    a += b, d = rol(d ^ a, 8), c += d, b = rol(b ^ c, 7);
  }
  x[id] = a ^ b, x[id + 1] = c ^ d;
}

kernel void sponge_row(global u64 *lanes, int turns) {
  u64 s[5], t[5]; u32 id = ID;
  for (int i = 0; i < 5; i++) s[i] = lanes[5 * id + i];
  for (int turn = 0; turn < turns; turn++) {
    for (int i = 0; i < 5; i++) t[i] = rol64(s[i] ^ s[(i + 4) % 5] ^ rol64(s[(i + 1) % 5], 1), 3 + 11 * i);
    for (int i = 0; i < 5; i++) s[i] = t[i] ^ ~t[(i + 1) % 5] & t[(i + 2) % 5];
  }
  for (int i = 0; i < 5; i++) lanes[5 * id + i] = s[i];
}

kernel void mix_hash(global u32 *out, global const u32 *keys, int words, u32 seed) {
  int id = ID; u32 h = seed;
  for (int i = 0; i < words; i++) h = rol(h ^ rol(keys[id * words + i] * 0xcc9e2d51, 15) * 0x1b873593, 13) * 5 + 0xe6546b64;
  h = (h ^ h >> 16) * 0x85ebca6b, h = (h ^ h >> 13) * 0xc2b2ae35;
  out[id] = h ^ h >> 16;
}

kernel void shift_random(global u64 *seeds, global u32 *out, int count) {
  int id = ID; u64 x = seeds[id]; u32 y = id + 1;
  for (int i = 0; i < count; i++) {
    x ^= x << 13, x ^= x >> 7, x ^= x << 17;
    y ^= y << 13, y ^= y >> 17, y ^= y << 5;
    out[i * 1024 + id] = ror((x >> 18 ^ x) >> 27, x >> 59) + y;
  }
  seeds[id] = x;
}

kernel void checksum(global u32 *out, global const u8 *bytes, constant u32 *table, int length) {
  int id = ID; u32 crc = ~0u, slow = 0;
  for (int i = 0; i < length; i++) {
    u8 byte = bytes[id * length + i];
    crc = table[(crc ^ byte) & 255] ^ crc >> 8, slow ^= byte;
    for (int bit = 0; bit < 8; bit++) slow = slow >> 1 ^ 0xedb88320 & -(slow & 1);
  }
  out[id] = ~crc + slow;
}

static u32 spread(u32 x) {
  x &= 0x3ff, x = (x | x << 16) & 0x030000ff, x = (x | x << 8) & 0x0300f00f;
  return x = (x | x << 4) & 0x030c30c3, (x | x << 2) & 0x09249249;
}

kernel void interleave(global u32 *codes, global const u32 *points, int count) {
  int id = ID;
  if (id < count) codes[id] = spread(points[3 * id]) | spread(points[3 * id + 1]) << 1 | spread(points[3 * id + 2]) << 2;
}

kernel void blend_pixels(global u32 *out, global const u32 *top, global const u16 *bottom, int width, int height) {
  int x = ID, y = __builtin_amdgcn_workgroup_id_y();
  if (x >= width || y >= height) return;
  u32 p = top[y * width + x], q = bottom[y * width + x], a = p >> 24;
  u32 r = (q >> 11) << 3, g = (q >> 5 & 63) << 2, b = (q & 31) << 3;
  r = ((p & 255) * a + r * (255 - a)) >> 8, g = ((p >> 8 & 255) * a + g * (255 - a)) >> 8, b = ((p >> 16 & 255) * a + b * (255 - a)) >> 8;
  out[y * width + x] = r | g << 8 | b << 16 | 0xff000000;
}

kernel void table_round(global u32 *state, local u32 *box, int turns) {
  int id = ID; u32 s[4], t[4];
  for (int i = 0; i < 4; i++) s[i] = state[4 * id + i];
  for (int turn = 0; turn < turns; turn++) {
    for (int i = 0; i < 4; i++)
      t[i] = box[s[i] >> 24] ^ ror(box[s[(i + 1) & 3] >> 16 & 255], 8) ^ ror(box[s[(i + 2) & 3] >> 8 & 255], 16) ^ ror(box[s[(i + 3) & 3] & 255], 24);
    for (int i = 0; i < 4; i++) s[i] = t[i] ^ state[turn * 4 + i];
  }
  for (int i = 0; i < 4; i++) state[4 * id + i] = s[i];
}

kernel void sort_step(global int *keys, int stride, int span) {
  int i = ID, j = i ^ stride;
  if (j > i) {
    int p = keys[i], q = keys[j];
    if ((i & span) == 0 ? p > q : p < q) keys[i] = q, keys[j] = p;
  }
}

kernel void unpack_weights(global int *out, global const u32 *weights, global const char *inputs, int words) {
  int id = ID, sum = 0;
  for (int i = 0; i < words; i++) {
    u32 w = weights[id * words + i];
    for (int j = 0; j < 8; j++) sum += ((int)(w >> 4 * j & 15) - 8) * inputs[8 * i + j];
  }
  out[id] = sum < -128 ? -128 : sum > 127 ? 127 : sum;
}

kernel void life(global u32 *next, global const u32 *now, int width) {
  int id = ID; u32 ones = 0, twos = 0, many = 0, self = now[id];
  for (int row = -1; row <= 1; row++)
    for (int side = -1; side <= 1; side++) {
      u32 w = now[id + row * width], e = now[id + row * width + side];
      u32 n = side < 0 ? w << 1 | e >> 31 : side > 0 ? w >> 1 | e << 31 : row ? w : 0;
      many |= twos & ones & n, twos ^= ones & n, ones ^= n;
    }
  next[id] = ~many & twos & (ones | self);
}

kernel void encode_text(global u8 *out, global const u8 *in, int groups) {
  int id = ID;
  if (id >= groups) return;
  u32 bits = in[3 * id] << 16 | in[3 * id + 1] << 8 | in[3 * id + 2];
  for (int i = 0; i < 4; i++) {
    u32 d = bits >> (18 - 6 * i) & 63;
    out[4 * id + i] = d < 26 ? 'A' + d : d < 52 ? 'a' + d - 26 : d < 62 ? '0' + d - 52 : d == 62 ? '+' : '/';
  }
}

kernel void power_modulo(global u32 *out, global const u32 *bases, u32 exponent, u32 n) {
  int id = ID; u32 b = bases[id] % n, r = 1;
  for (; exponent; exponent >>= 1, b = (u64)b * b % 0xfffffffb)
    if (exponent & 1) r = (u64)r * b % 0xfffffffb;
  out[id] = r / 10 + __builtin_popcount(r) + __builtin_clz(b | 1);
}
