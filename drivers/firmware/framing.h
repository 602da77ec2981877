// Frames in a byte stream: a CRC, consistent overhead byte stuffing (COBS), and a zero.
#pragma once

#include <stdint.h>

#include "inline.h"

namespace framing {

constexpr uint8_t OVERHEAD = 4;  // the CRC, the first code and the zero
constexpr uint16_t CRC_START = 0xFFFF;

// CRC-16/CCITT-FALSE, a byte at a time without a table.
INLINE uint16_t crc_with(uint16_t crc, uint8_t byte) {
  uint8_t x = (crc >> 8) ^ byte;
  x ^= x >> 4;
  const uint8_t high = uint8_t(crc) ^ uint8_t(x << 4) ^ (x >> 3);
  return uint16_t(high) << 8 | uint8_t(x ^ uint8_t(x << 5));
}

// Turns the message that begins at frame[1] into size + OVERHEAD bytes, in place.
inline void encode(uint8_t* frame, uint8_t size) {
  uint8_t* end = frame + 1;
  uint16_t crc = CRC_START;
  for (uint8_t left = size; left; --left) crc = crc_with(crc, *end++);
  *end++ = crc >> 8;
  *end++ = crc;
  *end = *frame = 0;
  // From the end backwards, each zero becomes the distance to the zero after it.
  for (uint8_t left = size + 3, distance = 1; left; --left, ++distance) {
    if (*--end) continue;
    *end = distance;
    distance = 0;
  }
}

// Takes one byte at a time, so that no frame holds up a control step.
template <uint8_t LONGEST>
class Decoder {
 public:
  uint8_t message[LONGEST + 2];  // with its CRC

  // The size of the undamaged message that this byte completes, or 0.
  uint8_t feed(uint8_t byte) {
    if (byte == 0) {
      const bool whole = !overflowed_ && left_ == 0 && size_ > 2 && crc_ == 0;
      const uint8_t size = whole ? size_ - 2 : 0;
      size_ = left_ = 0;
      started_ = overflowed_ = false;
      crc_ = CRC_START;
      return size;
    }
    if (left_) {
      --left_;
      keep(byte);
    } else {
      if (started_) keep(0);
      started_ = true;
      left_ = byte - 1;
    }
    return 0;
  }

 private:
  INLINE void keep(uint8_t byte) {
    if (size_ == sizeof message) {
      overflowed_ = true;
      return;
    }
    message[size_++] = byte;
    crc_ = crc_with(crc_, byte);
  }

  uint16_t crc_ = CRC_START;
  uint8_t size_ = 0, left_ = 0;  // left_: bytes before the next code
  bool started_ = false, overflowed_ = false;
};

}  // namespace framing
