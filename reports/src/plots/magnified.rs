//! Draws on another backend at a multiple of the size. plotters snaps each letter to a whole pixel,
//! which makes small text uneven.

use plotters::prelude::*;
use plotters_backend::{
    BackendColor, BackendCoord, BackendStyle, BackendTextStyle, DrawingErrorKind,
};

pub(super) struct Magnified<Backend> {
    pub(super) inner: Backend,
    pub(super) times: u32,
}

type Drawn<Backend> = Result<(), DrawingErrorKind<<Backend as DrawingBackend>::ErrorType>>;

fn colour(BackendColor { alpha, rgb: (red, green, blue) }: BackendColor) -> RGBAColor {
    RGBAColor(red, green, blue, alpha)
}

impl<Backend> Magnified<Backend> {
    fn at(&self, (x, y): BackendCoord) -> BackendCoord {
        (x * self.times.cast_signed(), y * self.times.cast_signed())
    }

    fn style(&self, style: &impl BackendStyle) -> ShapeStyle {
        Color::stroke_width(&colour(style.color()), style.stroke_width() * self.times)
    }
}

impl<Backend: DrawingBackend> DrawingBackend for Magnified<Backend> {
    type ErrorType = Backend::ErrorType;

    fn get_size(&self) -> (u32, u32) {
        let (width, height) = self.inner.get_size();
        (width / self.times, height / self.times)
    }

    fn ensure_prepared(&mut self) -> Drawn<Self> {
        self.inner.ensure_prepared()
    }

    fn present(&mut self) -> Drawn<Self> {
        self.inner.present()
    }

    fn draw_pixel(&mut self, point: BackendCoord, colour: BackendColor) -> Drawn<Self> {
        self.inner.draw_pixel(self.at(point), colour)
    }

    fn draw_line<S: BackendStyle>(
        &mut self,
        from: BackendCoord,
        to: BackendCoord,
        style: &S,
    ) -> Drawn<Self> {
        self.draw_path([from, to], style)
    }

    fn draw_rect<S: BackendStyle>(
        &mut self,
        from: BackendCoord,
        to: BackendCoord,
        style: &S,
        fill: bool,
    ) -> Drawn<Self> {
        self.inner.draw_rect(self.at(from), self.at(to), &self.style(style), fill)
    }

    fn draw_path<S: BackendStyle, I: IntoIterator<Item = BackendCoord>>(
        &mut self,
        path: I,
        style: &S,
    ) -> Drawn<Self> {
        // A wide path thins out at its sharp corners, so each piece is drawn by itself.
        let points: Vec<_> = path.into_iter().map(|point| self.at(point)).collect();
        let style = self.style(style);
        points.windows(2).try_for_each(|piece| self.inner.draw_path(piece.iter().copied(), &style))
    }

    fn draw_circle<S: BackendStyle>(
        &mut self,
        centre: BackendCoord,
        radius: u32,
        style: &S,
        fill: bool,
    ) -> Drawn<Self> {
        self.inner.draw_circle(self.at(centre), radius * self.times, &self.style(style), fill)
    }

    fn fill_polygon<S: BackendStyle, I: IntoIterator<Item = BackendCoord>>(
        &mut self,
        corners: I,
        style: &S,
    ) -> Drawn<Self> {
        let corners: Vec<_> = corners.into_iter().map(|point| self.at(point)).collect();
        self.inner.fill_polygon(corners, &self.style(style))
    }

    fn draw_text<S: BackendTextStyle>(
        &mut self,
        text: &str,
        style: &S,
        point: BackendCoord,
    ) -> Drawn<Self> {
        let font =
            FontDesc::new(style.family(), style.size() * f64::from(self.times), style.style());
        let larger =
            font.transform(style.transform()).color(&colour(style.color())).pos(style.anchor());
        self.inner.draw_text(text, &larger, self.at(point))
    }
}
