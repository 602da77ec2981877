"""The bar that is always in view: what is connected, and Arm and Stop."""

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QComboBox, QWidget

from gui._window.parts import button, label, restyle, row
from gui._window.stage import PLANT, TWIN, Stage, Target
from gui._window.station import Station
from rig._device.ports import list_ports

_SIMULATED = {"Simulated plant": PLANT, "Twin on a serial port": TWIN}
_OWN = "The rig file's driver"


class StopKeys(QObject):
    """Sees every key of the application first, so that no field, menu or dialog can keep these."""

    def __init__(self, station: Station) -> None:
        super().__init__(station)
        self._station = station

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.key() in (Qt.Key.Key_Space, Qt.Key.Key_Escape):
            live = self._station.live
            if live and event.type() != QEvent.Type.KeyRelease:
                self._station.stop()
            return live
        return False


class Ports(QComboBox):
    def __init__(self) -> None:
        super().__init__(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
        self.setFixedWidth(190)
        self.setToolTip("Choose a port, or type its name")
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.addItems(list(_SIMULATED))

    def showPopup(self) -> None:
        typed = self.currentText()
        self.clear()
        self.addItems([*_SIMULATED, _OWN])
        for port in list_ports():
            self.addItem(port.port)
            self.setItemData(
                self.count() - 1, port.likely or port.description, Qt.ItemDataRole.ToolTipRole
            )
        self.setCurrentIndex(self.findText(typed))
        self.setEditText(typed)
        super().showPopup()

    @property
    def target(self) -> Target:
        text = self.currentText().strip()
        return _SIMULATED.get(text) or Target("port", None if text == _OWN else text)

    def choose(self, target: Target) -> None:
        names = {each: name for name, each in _SIMULATED.items()}
        self.setEditText(names.get(target) or target.port or _OWN)


class Controls(QWidget):
    def __init__(self, station: Station) -> None:
        super().__init__()
        self._station = station
        self._recorded: bool | None = None  # whether the run in view was simulated
        self.badge = label(style="badge")
        self.badge.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.badge.setMinimumWidth(112)
        self.ports = Ports()
        self.link = button("Connect", self._toggle)
        self.link.setMinimumWidth(92)
        self.state = label(style="state")
        self.detail = label(style="muted")
        self.detail.setMinimumWidth(1)
        self.park = button("Park", station.park, "Glide to the park position, then turn off")
        self.arm = button("Arm", station.arm, "Turn the motors on (Ctrl+Shift+A)", "arm")
        self.stop = button("STOP", station.stop, "Turn the motors off (Space or Escape)", "stop")
        items = self.badge, self.ports, self.link, self.state, self.detail, None
        self.setLayout(row(*items, self.park, self.arm, self.stop, spacing=8))
        station.changed.connect(self._update)
        self._update()

    def show_recorded(self, simulated: bool | None) -> None:
        self._recorded = simulated
        self._update()

    def _toggle(self) -> None:
        if self._station.stage is Stage.OFFLINE:
            self._station.connect_rig(self.ports.target)
        else:
            self._station.disconnect_rig()

    def _update(self) -> None:
        station, stage, project = self._station, self._station.stage, self._station.project
        simulated = station.device.get("simulated") if project else self._recorded
        kind = {None: "OFFLINE", True: "SIMULATION", False: "HARDWARE"}[simulated]
        self.badge.setText(kind)
        restyle(self.badge, "kind", kind)
        for widget in (self.ports, self.link, self.arm):
            widget.setVisible(project is not None)
        self.ports.setEnabled(stage is Stage.OFFLINE)
        self.link.setText("Connect" if stage is Stage.OFFLINE else "Disconnect")
        self.link.setEnabled(not station.live)
        self.arm.setEnabled(station.can_arm)
        self.park.setVisible(bool(project and project.bench.reference.park))
        self.park.setEnabled(stage is Stage.ARMED)
        state, detail = stage.value, station.device.get("description", "")
        if station.fault:
            state = "Fault: motors off"
        elif stage in (Stage.CONNECTING, Stage.ARMING) and station.doing:
            detail = station.doing.partition("\n")[0]
        elif station.live:
            detail = "Space or Escape stops"
        elif project is None:
            state = "No rig open" if self._recorded is None else "Recorded run"
        self.state.setText(state)
        restyle(self.state, "state", "fault" if station.fault else "live" if station.live else "")
        self.detail.setText(detail)
