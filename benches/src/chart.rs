//! The chart in the manual.

use crate::per_second;

/// A bar for each rate, the first one highlighted. Readable on a light or a dark page.
pub(crate) fn bars(rates: &[(&str, f64)]) -> String {
    let longest = rates.iter().map(|(_, rate)| *rate).fold(1.0, f64::max);
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 640 {}\" font-family=\"sans-serif\" font-size=\"14\" fill=\"#7a8394\">\n\
         <text y=\"16\" font-weight=\"bold\">Signed webhooks delivered from a backlog of 200,000</text>\n",
        36 + 34 * rates.len()
    );
    for (index, (name, rate)) in rates.iter().enumerate() {
        let (top, width, colour) = (
            34 + 34 * index,
            420.0 * rate / longest,
            if index == 0 { "#4c6ef5" } else { "#9aa3b2" },
        );
        svg += &format!(
            "<text y=\"{baseline}\">{name}</text><rect x=\"125\" y=\"{top}\" width=\"{width:.0}\" height=\"24\" rx=\"3\" fill=\"{colour}\"/>\
             <text x=\"{:.0}\" y=\"{baseline}\">{}</text>\n",
            width + 133.0,
            per_second(*rate),
            baseline = top + 17,
        );
    }
    svg + "</svg>\n"
}
