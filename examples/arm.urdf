<robot name="Desk arm">
  <link name="base"/>
  <link name="turret">
    <inertial><mass value="0.6"/><inertia ixx="0.001" iyy="0.001" izz="0.001"/></inertial>
  </link>
  <link name="upper_arm">
    <inertial>
      <origin xyz="0.125 0 0"/><mass value="0.4"/><inertia ixx="1e-4" iyy="2e-3" izz="2e-3"/>
    </inertial>
  </link>
  <link name="forearm">
    <inertial>
      <origin xyz="0.1 0 0"/><mass value="0.25"/><inertia ixx="5e-5" iyy="8e-4" izz="8e-4"/>
    </inertial>
  </link>
  <link name="hand"/>
  <joint name="waist" type="revolute">
    <parent link="base"/><child link="turret"/><axis xyz="0 0 1"/>
    <limit lower="-3" upper="3" effort="3" velocity="10"/>
  </joint>
  <joint name="shoulder" type="revolute">
    <parent link="turret"/><child link="upper_arm"/><origin xyz="0 0 0.1"/><axis xyz="0 -1 0"/>
    <limit lower="-0.5" upper="2.5" effort="4" velocity="10"/>
  </joint>
  <joint name="elbow" type="revolute">
    <parent link="upper_arm"/><child link="forearm"/><origin xyz="0.25 0 0"/><axis xyz="0 -1 0"/>
    <limit lower="-2.6" upper="2.6" effort="2" velocity="10"/>
  </joint>
  <joint name="wrist" type="fixed">
    <parent link="forearm"/><child link="hand"/><origin xyz="0.2 0 0"/>
  </joint>
</robot>
