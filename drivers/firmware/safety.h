// Whether the motors may be driven. Nothing else in the firmware decides that.
#pragma once

#include "encoder.h"
#include "motor.h"

namespace safety {

void begin();
bool armed();
uint8_t fault();      // as the status byte holds it
uint16_t answered();  // the tick that the newest command answered

void configure(uint8_t joints, uint16_t watchdog_ticks);
// Forgets the fault, and returns the token that can arm once.
uint16_t clear();
void arm(const wire::Arm& request, uint16_t tick);
void disarm();

// Whether a command answers a later tick than any before it. Only such a one feeds the watchdog.
bool fresh(uint16_t answers, uint16_t tick);
void check_spring(uint8_t joint, const wire::Spring& law);
void tick();
// Called in every step, before the motors are driven.
void check(const Motor motors[config::JOINTS]);

}  // namespace safety
