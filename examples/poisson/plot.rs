//! The residual of each iteration, as a picture.

use std::error::Error;

use plotters::prelude::*;

const FONT: &str = "sans-serif";

pub fn convergence(residuals: &[f64], path: &str) -> Result<(), Box<dyn Error>> {
    // The axis is logarithmic, and has no place for 0.
    let points =
        Vec::from_iter(residuals.iter().copied().enumerate().filter(|it| it.1.is_normal()));
    let (low, high) =
        points.iter().fold((1.0, 1.0), |(low, high), &(_, it)| (it.min(low), it.max(high)));
    let area = SVGBackend::new(path, (760, 500)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .caption("Convergence of conjugate gradients", (FONT, 24))
        .margin(16)
        .x_label_area_size(48)
        .y_label_area_size(72)
        .build_cartesian_2d(0..residuals.len(), (low / 10.0..high * 10.0).log_scale())?;
    chart
        .configure_mesh()
        .x_desc("iteration")
        .y_desc("relative residual")
        .y_label_formatter(&|residual| format!("{residual:.0e}"))
        .label_style((FONT, 16))
        .bold_line_style(BLACK.mix(0.1))
        .light_line_style(TRANSPARENT)
        .draw()?;
    chart.draw_series(LineSeries::new(points, RGBColor(0, 114, 178).stroke_width(2)))?;
    Ok(area.present()?)
}
