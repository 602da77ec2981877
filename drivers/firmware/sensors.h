// The sensors besides the joints' own. None is ever waited for: each is read a little at a time.
#pragma once

#include "board.h"

namespace sensors {

void begin();
// Called at the end of each step, once the motors are set and any state has gone.
void read(uint16_t steps_to_tick, int16_t thermistor);
// Gives each channel's number if it is new, and otherwise wire::NO_READING.
void take(int32_t numbers[config::MOST_CHANNELS]);

}  // namespace sensors
