//! Writing SVG. Every text goes through the XML writer, so a model's names stay text.

use quick_xml::Writer;
use quick_xml::events::{BytesEnd, BytesStart, BytesText, Event};

use super::page::{printable, width};

/// The width of a letter at the size that the style sheet sets.
pub const LETTER: f64 = 7.0;
pub const LINE: f64 = 15.0;
pub const STYLE: &str = include_str!("../../templates/report/picture.css");

pub type Attributes<'a> = &'a [(&'a str, &'a dyn std::fmt::Display)];

pub struct Svg(Writer<Vec<u8>>);

pub fn text_width(text: &str) -> f64 {
    width(text) as f64 * LETTER
}

pub fn shortened(text: &str, letters: usize) -> String {
    text.char_indices().nth(letters).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

fn tag<'a>(name: &'a str, attributes: Attributes) -> BytesStart<'a> {
    let mut tag = BytesStart::new(name);
    attributes.iter().for_each(|(key, value)| tag.push_attribute((*key, &*printable(&value.to_string()))));
    tag
}

impl Svg {
    /// The area is its left, top, width and height.
    pub fn new([left, top, width, height]: [f64; 4], title: &str) -> Self {
        let mut svg = Self(Writer::new(Vec::new()));
        let (area, namespace) = (format!("{left} {top} {width} {height}"), "http://www.w3.org/2000/svg");
        svg.open(
            "svg",
            &[
                ("xmlns", &namespace),
                ("class", &"picture"),
                ("viewBox", &area),
                ("width", &width),
                ("height", &height),
                ("role", &"img"),
                ("aria-label", &title),
            ],
        );
        svg
    }

    fn write(&mut self, event: Event) {
        // Writing to memory cannot fail.
        _ = self.0.write_event(event);
    }

    pub fn open(&mut self, name: &str, attributes: Attributes) {
        self.write(Event::Start(tag(name, attributes)));
    }

    pub fn close(&mut self, name: &str) {
        self.write(Event::End(BytesEnd::new(name)));
    }

    pub fn shape(&mut self, name: &str, attributes: Attributes) {
        self.write(Event::Empty(tag(name, attributes)));
    }

    pub fn content(&mut self, name: &str, attributes: Attributes, text: &str) {
        self.open(name, attributes);
        self.write(Event::Text(BytesText::new(&printable(text))));
        self.close(name);
    }

    pub fn text(&mut self, (x, y): (f64, f64), class: &str, text: &str) {
        self.content("text", &[("x", &x.round()), ("y", &y.round()), ("class", &class)], text);
    }

    pub fn rect(&mut self, [x, y, width, height]: [f64; 4], radius: f64, class: &str) {
        self.shape(
            "rect",
            &[
                ("x", &x),
                ("y", &y),
                ("width", &width.max(0.0)),
                ("height", &height.max(0.0)),
                ("rx", &radius),
                ("class", &class),
            ],
        );
    }

    pub fn line(&mut self, points: &[(f64, f64)], class: &str) {
        let points = itertools::Itertools::join(&mut points.iter().map(|(x, y)| format!("{x:.0},{y:.0}")), " ");
        self.shape("polyline", &[("points", &points), ("class", &class)]);
    }

    /// The head is a shape of its own, so that it takes the colour of what is marked.
    pub fn arrow(&mut self, points: &[(f64, f64)], class: &str) {
        let [.., from, to] = points else { return };
        self.line(points, class);
        let angle = (to.1 - from.1).atan2(to.0 - from.0);
        let barb = |turn: f64| (to.0 - 9.0 * (angle + turn).cos(), to.1 - 9.0 * (angle + turn).sin());
        self.line(&[barb(0.4), *to, barb(-0.4), barb(0.4)], "head");
    }

    pub fn finish(mut self) -> String {
        self.close("svg");
        String::from_utf8_lossy(&self.0.into_inner()).into_owned()
    }
}
