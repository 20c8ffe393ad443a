//! The unit cube, cut into equal elements whose points are those of Gauss-Lobatto-Legendre.

use std::f64::consts::PI;

use komorebi::ndarray::{Array2, Array4, Array5, s};

pub struct Mesh {
    pub lx: usize,
    /// The elements along each edge.
    across: usize,
    /// An element's points along an axis, from -1 to 1.
    points: Vec<f64>,
}

/// The Legendre polynomials of degrees `degree - 1` and `degree`.
fn legendre(degree: usize, x: f64) -> (f64, f64) {
    (2..=degree).fold((1.0, x), |(before, last), n| {
        (last, ((2 * n - 1) as f64 * x * last - (n - 1) as f64 * before) / n as f64)
    })
}

impl Mesh {
    pub fn new(lx: usize, across: usize) -> Self {
        // The points are the roots of x P_n - P_(n-1). Newton's method finds them from Chebyshev's.
        let improve = |x: f64, _| {
            let (before, last) = legendre(lx - 1, x);
            x - (x * last - before) / (lx as f64 * last)
        };
        let point = |i| (0..20).fold(-(PI * i as f64 / (lx - 1) as f64).cos(), improve);
        Self { lx, across, points: (0..lx).map(point).collect() }
    }

    pub fn elements(&self) -> usize {
        self.across.pow(3)
    }

    /// The distinct points along each edge.
    fn side(&self) -> usize {
        self.across * (self.lx - 1) + 1
    }

    pub fn nodes(&self) -> usize {
        self.side().pow(3)
    }

    /// The slope at each point of the polynomial that is 1 at one point and 0 at the others.
    pub fn derivative(&self) -> Array2<f64> {
        let (x, p) = (&self.points, |i: usize| legendre(self.lx - 1, self.points[i]).1);
        let entry = |(i, l)| if i == l { 0.0 } else { p(i) / p(l) / (x[i] - x[l]) };
        let mut d = Array2::from_shape_fn((self.lx, self.lx), entry);
        // A constant has no slope.
        for (i, mut row) in d.rows_mut().into_iter().enumerate() {
            row[i] = -row.sum();
        }
        d
    }

    /// A field of `value(along)`, where `along` has a point's element and its index there for each of
    /// x, y and z.
    fn field<T>(&self, value: impl Fn([(usize, usize); 3]) -> T) -> Array4<T> {
        let (lx, n) = (self.lx, self.across);
        Array4::from_shape_fn([self.elements(), lx, lx, lx], |(e, k, j, i)| {
            value([(e % n, i), (e / n % n, j), (e / n / n, k)])
        })
    }

    fn node(&self, (element, index): (usize, usize)) -> usize {
        element * (self.lx - 1) + index
    }

    pub fn numbering(&self) -> Array4<usize> {
        self.field(|along| along.iter().fold(0, |number, &it| number * self.side() + self.node(it)))
    }

    pub fn boundary(&self) -> Array4<bool> {
        self.field(|along| along.iter().any(|&it| self.node(it).is_multiple_of(self.side() - 1)))
    }

    /// Half an element's width: the length in the cube of a unit of its own coordinates.
    fn stretch(&self) -> f64 {
        0.5 / self.across as f64
    }

    pub fn coordinates(&self) -> Array4<[f64; 3]> {
        let place = |(element, i): (usize, usize)| (2 * element + 1) as f64 + self.points[i];
        self.field(|along| along.map(|it| place(it) * self.stretch()))
    }

    /// Each point's share of the volume.
    pub fn mass(&self) -> Array4<f64> {
        let pairs = (self.lx * (self.lx - 1)) as f64;
        let weight = |i: usize| 2.0 / pairs / legendre(self.lx - 1, self.points[i]).1.powi(2);
        self.field(|along| along.iter().map(|&(_, i)| weight(i) * self.stretch()).product())
    }

    /// The elements are cubes, so only the factors 11, 22 and 33 are not zero.
    pub fn geometric_factors(&self) -> Array5<f64> {
        let mut g = Array5::zeros([6, self.elements(), self.lx, self.lx, self.lx]);
        g.slice_mut(s![..3, .., .., .., ..]).assign(&(self.mass() / self.stretch().powi(2)));
        g
    }
}
