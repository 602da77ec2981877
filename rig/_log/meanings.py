"""What each channel of a log means. The reference is made from this, and a test holds it to the
channels that runs really have.

A name that ends in N stands for one channel for each joint. Units are those of a turning joint.
"""

MOTION = {
    "t": ("s", "The time since arming."),
    "missed": ("", "How many periods had no fresh command since the last row."),
    "qN": ("rad", "The joint's position."),
    "vN": ("rad/s", "The joint's speed."),
    "q_refN": ("rad", "The reference's position."),
    "v_refN": ("rad/s", "The reference's speed."),
    "interval": ("s", "In real time only, the time between commands."),
    "latency": ("s", "In real time only, the time from reading the sample to writing the command."),
}

EFFORT = {
    "tau_requestN": ("N m", "The torque that the controller asked for."),
    "tau_sentN": ("N m", "What was left of it after the passivity guard and the limits."),
    "tauN": (
        "N m",
        "The torque at the joint that this row's command should give, as the model's mean over "
        "the tick.",
    ),
    "tau_measuredN": (
        "N m",
        "The torque at the joint, from the device's current or torque sensor. It is read just "
        "before this row's command.",
    ),
    "tau_minN": ("N m", "The lowest request that the motor can meet at this speed."),
    "tau_maxN": ("N m", "The highest request that the motor can meet at this speed."),
    "tau_joint_minN": ("N m", "What the joint gets for the lowest request."),
    "tau_joint_maxN": ("N m", "What the joint gets for the highest request."),
    "tau_externalN": ("N m", "The estimated torque from outside."),
    "tau_springN": ("N m", "The torque through an elastic drive that has both encoders."),
    "limitN": (
        "",
        "Which limit held the effort back: 0 none, 1 voltage, 2 current, 3 heat, 4 supply, "
        "5 torque, 6 travel, 7 the drive itself.",
    ),
    "gear_directionN": ("", "1 or −1 while lossy gears slide, and 0 while they stick."),
    "voltageN": ("V", "The motor's voltage."),
    "currentN": ("A", "The model's mean current over the tick."),
    "current_measuredN": ("A", "The measured current, read just before this row's command."),
    "temperature_estimateN": ("degC", "The model's temperature of the winding."),
}

ENERGY = {
    "energy_kinetic": ("J", "The kinetic energy."),
    "energy_potential": ("J", "The energy in gravity and springs."),
    "energy_supplied": ("J", "The net energy into the motors' terminals so far."),
    "work_actuator": ("J", "The motors' net work at the joints."),
    "work_external": ("J", "The work of the load motor, and of the first force sensor's force."),
    "loss_copper": ("J", "The heat in the windings."),
    "loss_gear": ("J", "The loss in the gears."),
    "loss_friction": ("J", "The loss to friction at the joints."),
    "energy_residual": ("J", "What the mechanical side of the ledger leaves over."),
    "electrical_residual": ("J", "What the electrical side leaves over, given a current sensor."),
    "energy_unexplained": ("J", "The most that the sizes of the two residuals have added up to."),
    "guard_balance": ("J", "What is left in the passivity guard's tank."),
}

LOAD_MOTOR = {
    "load_v_ref": ("rad/s", "The speed that it is to hold, if any."),
    "load_tau_request": ("N m", "The torque that its task asked for."),
    "load_tau_sent": ("N m", "What was left of that after its limits."),
    "load_limit": ("", "Which limit held it back, numbered as for a joint."),
    "load_tau": ("N m", "Its torque on the joint over the tick that has ended, from its current."),
    "load_current": ("A", "Its current: measured if its drive can, and otherwise estimated."),
    "load_temperature_estimate": ("degC", "The model's temperature of its winding."),
    "load_work": ("J", "Its net work on the shaft."),
    "load_q": ("rad", "Its drive's own reading of position, in the drive's direction."),
    "load_v": ("rad/s", "Its drive's own reading of speed."),
    "load_effort": ("N m", "Its drive's own reading of torque, or in other modes of current."),
}

CONTROLLERS = {
    "storage": ("J", "The law's storage function."),
    "tracking_share": ("", "How much of the wanted acceleration was feasible, from 0 to 1."),
    "integralN": ("N m", "The integral term."),
    "tip_x": ("m", "The tip's position along x."),
    "tip_y": ("m", "The tip's position along y."),
    "q_virtualN": ("rad", "The position of the virtual mass."),
    "tau_targetN": ("N m", "The torque that is wanted in the drive's spring."),
    "balancing": ("", "1 while LQR is in charge."),
    "energy_lack": ("J", "The energy that the swinging link still needs."),
    "returning": ("", "1 on the way back to the start, after a fall."),
    "fallback": ("", "1 where the solver's answer was not used."),
    "predicted_cost": ("", "The cost over the horizon."),
    "lyapunov": ("", "The Lyapunov function V."),
    "lyapunov_rate": ("1/s", "The −V'/V that the model expects of this tick's torque."),
    "infeasible": ("", "1 where no feasible torque gives the wanted rate."),
    "decoupling": ("", "How strongly the motor reaches the controlled joint, from −1 to 1."),
}

DEVICES = {
    "link_delay": ("s", "The link's delay at this tick."),
    "appliedN": (
        "V, A or N m",
        "With the law on the board, the drive's mean effort over the tick that has just ended.",
    ),
    "supply": ("V", "The supply voltage."),
    "temperatureN": ("degC", "The motor's thermometer."),
    "drive_temperatureN": ("degC", "The drive's own thermometer."),
    "drive_currentN": ("A", "A drive's reading of current that is not taken for the torque."),
    "current_sizeN": ("A", "The size of the current, from a sensor that gives no sign."),
    "loadN": ("N m", "A load cell."),
    "indexN": ("rad", "Where the encoder's index pulse was last seen."),
    "hx711": ("mV/V", "The board's load cell. It is NaN between readings."),
    "as5600": ("rad", "The board's AS5600 magnetic encoder, as an angle of its joint."),
    "as5047": ("rad", "The board's AS5047 magnetic encoder, as an angle of its joint."),
    "quadrature": ("rad", "The board's second encoder, as an angle of its joint."),
    "thermistor": ("degC", "The board's thermistor. It is NaN between readings."),
    "encoder_errors": ("", "The board's count of lost encoder edges."),
}

# The plant also has its own copy of many channels above, such as true_q1 and true_loss_copper.
PLANT = {
    "true_shaft_qN": ("rad", "The rotor's position at the joint's scale, where it moves apart."),
    "true_loss_contact": ("J", "The loss in the stops, the wall and the gears' teeth."),
    "true_wall_force": ("N", "The force of the wall on the tip."),
}

MEANINGS = MOTION | EFFORT | ENERGY | LOAD_MOTOR | CONTROLLERS | DEVICES | PLANT
