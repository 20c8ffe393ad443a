//! How long each core of the grid was busy, as a picture.

use std::{io::Write, path::Path};

use komorebi_device::Draft;
use plotters::{
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};

use super::summary::Summary;
use crate::{Error, Result, base::text::time};

const FONT: &str = "sans-serif";
/// A core's box, the margin around the grid, and the room above it and below.
const CELL: (i32, i32) = (72, 48);
const MARGIN: i32 = 20;
const HEAD: i32 = 72;
const FOOT: i32 = 64;
const MIN_WIDTH: i32 = 560;
/// No grid has more columns or rows.
const MAX_SIDE: u32 = 64;
/// The colours of no work and of the most, and of a core that ran no handler.
const LIGHT: [f64; 3] = [240.0, 246.0, 252.0];
const DARK: [f64; 3] = [8.0, 64.0, 129.0];
const UNUSED: RGBColor = RGBColor(190, 190, 190);

fn shade(share: f64) -> RGBColor {
    let [red, green, blue] = [0, 1, 2].map(|it| (LIGHT[it] + share * (DARK[it] - LIGHT[it])) as u8);
    RGBColor(red, green, blue)
}

impl Summary {
    /// Writes an SVG heat map of the grid: for how long each core's busiest kernel worked.
    pub fn plot(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        Draft::save(path, |file| file.write_all(self.svg().as_bytes()))
            .map_err(|cause| Error::io(format!("write the heat map to {}", path.display()), cause))
    }

    /// The text of that picture.
    pub fn svg(&self) -> String {
        let mut text = String::new();
        self.draw(&mut text).expect("drawing into a string cannot fail");
        text
    }

    fn draw(&self, text: &mut String) -> Result<(), Box<dyn std::error::Error>> {
        let [columns, rows] = self.grid.map(|side| side.min(MAX_SIDE) as i32);
        let size = ((columns * CELL.0).max(MIN_WIDTH) + 2 * MARGIN, HEAD + rows * CELL.1 + FOOT);
        let area =
            SVGBackend::with_string(text, (size.0 as u32, size.1 as u32)).into_drawing_area();
        area.fill(&WHITE)?;
        let write = |words: &str, at, (size, colour): (u32, RGBColor), side| {
            let style = (FONT, size).into_font().color(&colour).pos(Pos::new(side, VPos::Center));
            area.draw(&Text::new(words, at, style))
        };
        write("How long each core is busy (modelled)", (MARGIN, 24), (24, BLACK), HPos::Left)?;
        let about =
            format!("Its busiest kernel's work and transfers, of {} in all", time(self.time_us));
        write(&about, (MARGIN, 50), (16, BLACK), HPos::Left)?;

        let most = self.busy_us.values().fold(0.0, |most: f64, &busy| most.max(busy));
        for core in 0..columns * rows {
            let (x, y) = (MARGIN + core % columns * CELL.0, HEAD + core / columns * CELL.1);
            let (corners, middle) =
                ([(x, y), (x + CELL.0 - 3, y + CELL.1 - 3)], x + CELL.0 / 2 - 1);
            let Some(&busy) = self.busy_us.get(&(core as u32)) else {
                area.draw(&Rectangle::new(corners, UNUSED))?;
                write(&format!("core {core}"), (middle, y + 13), (13, UNUSED), HPos::Center)?;
                continue;
            };
            let share = if most > 0.0 { (busy / most).clamp(0.0, 1.0) } else { 0.0 };
            let ink = if share > 0.55 { WHITE } else { BLACK };
            area.draw(&Rectangle::new(corners, shade(share).filled()))?;
            write(&format!("core {core}"), (middle, y + 13), (13, ink), HPos::Center)?;
            write(&time(busy), (middle, y + 31), (16, ink), HPos::Center)?;
        }

        let (top, steps, step) = (HEAD + rows * CELL.1 + 14, 40, 6);
        for place in 0..steps {
            let corners =
                [(MARGIN + place * step, top), (MARGIN + (place + 1) * step + 1, top + 14)];
            area.draw(&Rectangle::new(
                corners,
                shade(f64::from(place) / f64::from(steps - 1)).filled(),
            ))?;
        }
        let end = MARGIN + steps * step;
        write("0", (MARGIN, top + 28), (15, BLACK), HPos::Left)?;
        write(&time(most), (end, top + 28), (15, BLACK), HPos::Right)?;
        area.draw(&Rectangle::new([(end + 40, top), (end + 64, top + 14)], UNUSED))?;
        write("ran no handler", (end + 72, top + 8), (15, BLACK), HPos::Left)?;
        Ok(area.present()?)
    }
}
