// Messages to and from the host, as protocol.h lays them out.
#pragma once

#include <string.h>

#include "board.h"
#include "framing.h"

namespace host {

// The configuration is the longest message that comes, and a description the longest that goes.
constexpr uint8_t LONGEST_IN = sizeof(wire::Header) + sizeof(wire::Configure);
constexpr uint8_t LONGEST_OUT = sizeof(wire::Header) + sizeof(wire::Description) + sizeof(wire::State);
static_assert(sizeof(wire::Springs) <= LONGEST_IN, "a spring must fit too");

// Takes the fields of a message that has come.
class Reader {
 public:
  Reader(const uint8_t* bytes, uint8_t size) : next_(bytes), left_(size) {}

  INLINE void operator()(void* field, uint8_t size) {
    if (size <= left_) memcpy(field, next_, size);
    next_ += size;
    left_ -= size;
  }

  // Whether the message was just as long as its fields.
  INLINE bool exact() const { return left_ == 0; }

  template <class Message>
  INLINE bool take(Message& message, const wire::Shape& shape) {
    message.each(shape, *this);
    return exact();
  }

 private:
  const uint8_t* next_;
  int16_t left_;
};

// Gathers the fields of a message, and sends it.
class Writer {
 public:
  INLINE void operator()(const void* field, uint8_t size) {
    if (size) memcpy(end_, field, size);
    end_ += size;
  }

  INLINE uint8_t frame_size() const { return end_ - (bytes_ + 2) + framing::OVERHEAD; }

  // A zero before it ends whatever a bootloader or a restart left on the line.
  INLINE void send(bool after_zero) {
    bytes_[0] = 0;
    framing::encode(bytes_ + 1, frame_size() - framing::OVERHEAD);
    board::write(bytes_ + !after_zero, frame_size() + after_zero);
  }

 private:
  uint8_t bytes_[1 + LONGEST_OUT + framing::OVERHEAD];
  uint8_t* end_ = bytes_ + 2;
};

template <class Body>
void answer(uint8_t kind, uint16_t serial, const Body& body) {
  const wire::Header header = {kind, serial};
  Writer writer;
  writer(&header, sizeof header);
  writer(&body, sizeof body);
  writer.send(true);
}

}  // namespace host
