//! Where the lifecycle's boxes and arrows go, on a wide screen and on a narrow one.

use crate::domain::vocabulary::State;

pub(super) struct Layout {
    /// The class that shows it at some widths and hides it at others.
    pub(super) name: &'static str,
    pub(super) view_box: &'static str,
    pub(super) box_width: u16,
    /// Each state, and its top left corner.
    pub(super) boxes: [(State, u16, u16); 7],
    /// SVG paths.
    pub(super) arrows: &'static [&'static str],
    /// The arrow from the dead letters back to the queue.
    pub(super) replay: &'static str,
    /// A word in `locales`, and where it is centred or, on a narrow screen, starts.
    pub(super) labels: &'static [(&'static str, u16, u16)],
}

pub(super) const LAYOUTS: [Layout; 2] = [
    Layout {
        name: "wide",
        view_box: "-2 -2 1104 214",
        box_width: 190,
        boxes: [
            (State::Pending, 170, 0),
            (State::Queued, 540, 0),
            (State::Sent, 910, 0),
            (State::Suppressed, 0, 142),
            (State::Cancelled, 214, 142),
            (State::DeadLetter, 470, 142),
            (State::Bounced, 910, 142),
        ],
        arrows: &[
            "M0 34H166",
            "M360 34H536",
            "M730 34H906",
            "M700 68V168q0 8 8 8H906",
            "M200 68V97q0 8-8 8H103q-8 0-8 8V138",
            "M252 68V138",
            "M296 68V108q0 8 8 8H492q8 0 8 8V138",
            "M610 68V138",
        ],
        replay: "M534 142V104q0-8-8-8H340q-8 0-8-8V72",
        labels: &[
            ("submitted", 80, 25),
            ("accepted", 448, 25),
            ("receipt", 818, 25),
            ("bounce", 806, 167),
            ("replay", 440, 89),
            ("gave-up", 400, 133),
            ("no-receipt", 654, 108),
        ],
    },
    Layout {
        name: "narrow",
        view_box: "-2 -2 344 552",
        box_width: 150,
        boxes: [
            (State::Pending, 0, 40),
            (State::Queued, 0, 340),
            (State::Sent, 0, 480),
            (State::Suppressed, 190, 0),
            (State::Cancelled, 190, 82),
            (State::DeadLetter, 190, 236),
            (State::Bounced, 190, 480),
        ],
        arrows: &[
            "M14 0V36",
            "M14 108V336",
            "M14 408V476",
            "M150 392H199q6 0 6 6V476",
            "M150 54H186",
            "M150 96H186",
            "M132 108V170q0 6 6 6H199q6 0 6 6V232",
            "M150 358H199q6 0 6-6V308",
        ],
        replay: "M190 258H118q-6 0-6-6V112",
        labels: &[
            ("submitted", 22, 22),
            ("accepted", 22, 320),
            ("receipt", 22, 448),
            ("bounce", 212, 448),
            ("replay", 118, 275),
            ("gave-up", 212, 208),
            ("no-receipt", 212, 338),
        ],
    },
];
