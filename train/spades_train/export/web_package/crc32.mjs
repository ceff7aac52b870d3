// The CRC-32 of zlib and PNG. A browser's own hashes are missing from a page that is served over plain HTTP.

const POLYNOMIAL = 0xedb88320;

function remainderOf(byte) {
  let remainder = byte;
  for (let bit = 0; bit < 8; bit++) remainder = remainder & 1 ? (remainder >>> 1) ^ POLYNOMIAL : remainder >>> 1;
  return remainder;
}

const REMAINDERS = Int32Array.from({ length: 256 }, (_, byte) => remainderOf(byte));

export function crc32(bytes) {
  let crc = ~0;
  for (let index = 0; index < bytes.length; index++) crc = REMAINDERS[(crc ^ bytes[index]) & 0xff] ^ (crc >>> 8);
  return ~crc >>> 0;
}
