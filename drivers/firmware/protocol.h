// The messages of the wire protocol, with integer frames. All numbers are little-endian.
#pragma once

#include <stdint.h>

// For what runs in every step. Arduino builds for size, and would make each a call.
#define INLINE __attribute__((always_inline)) inline

namespace wire {

constexpr uint8_t VERSION = 1;
constexpr uint8_t SLOTS = 2;
constexpr int16_t FULL_DUTY = 32767;
constexpr int32_t NO_INDEX = -2147483647L - 1;
constexpr uint16_t UNASKED = 0;
constexpr uint16_t BEACON_US = 20000;

// Scoped, because board packages define many short names as macros.
enum class Kind : uint8_t {
  Hello = 'H', Configure = 'F', Clear = 'K', Arm = 'A', Command = 'C', Stop = 'X',
  Identity = 'h', Reply = 'r', State = 's',
};
enum class Result : uint8_t { Done, Armed, Period, Mode };
enum class Mode : uint8_t { None, Voltage, Current };
enum class Fault : uint8_t { None, Watchdog, EStop, Travel, Current, Encoder, DriveError };
enum class Reset : uint8_t { Unknown, Pin, BrownOut, Watchdog };

constexpr uint8_t IS_SIMULATED = 1, HAS_EFFORT = 8, HAS_CURRENT_SIZE = 16, HAS_SUPPLY = 32,
                  HAS_INDEX = 64;
constexpr uint8_t SECOND_JOINT = 0x10, FIRST_LIMITED = 0x20, IS_ARMED = 0x80;

#pragma pack(push, 1)

struct Header {
  Kind kind;
  uint16_t serial;
};

struct Identity {
  Header header;
  uint8_t version, features, channels;
  Reset reset_cause;
  char name[32];
};

struct Settings {
  Mode mode;
  uint8_t coast;
  float supply_voltage, max_voltage, max_effort, trip_current, resistance, inductance;
};

struct Configure {
  Header header;
  uint32_t period_ns;
  uint16_t watchdog_ticks;
  uint8_t index;
  Settings motor[SLOTS];
};

struct Reply {
  Header header;
  Result result;
  uint32_t tick, value;
};

struct Travel {
  int32_t least, greatest;
};

struct Arm {
  Kind kind;
  uint16_t token, tick;
  Travel travel[SLOTS];
};

struct Command {
  Kind kind;
  uint16_t tick;
  int16_t effort[SLOTS];  // a share of FULL_DUTY, or mA
};

struct State {
  Kind kind;
  uint32_t tick;
  uint8_t answered, status;
  int32_t count[SLOTS];
  int16_t current[SLOTS];  // mA
  uint16_t supply;         // 10 mV
  uint8_t encoder_errors;
  int32_t index[SLOTS];  // sent only if asked for
};

#pragma pack(pop)

}  // namespace wire
