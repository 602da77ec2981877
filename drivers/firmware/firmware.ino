// The torquebench firmware. config.h holds the pins and sensors; the rest needs no editing.

#include "device.h"

void setup() { device::begin(); }

void loop() { device::poll(); }
