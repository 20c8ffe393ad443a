//! Scalers that a reduction does not apply as one would think. They may be meant, so they warn.

use komorebi_faults::ComputeFault;
use komorebi_tile::TILE;

use super::compute::SAMPLES;
use crate::{
    machine::call::Call,
    math::{Pool, ReduceDim},
};

impl Call<'_, '_> {
    #[inline]
    pub fn check_scaler(&mut self, reduction: (Pool, ReduceDim), scaler: u64) {
        // The count of a buffer's samples stops at its limit, which the first few tiles reach.
        let is_early = self.core.buffer(scaler as u32).usage.sampled < SAMPLES;
        match reduction {
            (Pool::Max, _) if is_early => {
                let weight = self.tile_values(scaler).0[0];
                if weight.to_bits() & 0x807F_FFFF != 0 {
                    self.warn(ComputeFault::ScalerOfMaximum { weight });
                }
            }
            (Pool::Sum, ReduceDim::Scalar) => {
                let tiles = self.core.compute.summed.0 + 1;
                let total = self.tile_values(scaler).0[0] * tiles as f32 * (TILE * TILE) as f32;
                let site = ((total - 1.0).abs() < 0.01).then(|| self.site());
                self.core.compute.summed = (tiles, site);
            }
            _ => {}
        }
    }

    /// Math commits its registers, so its sums are complete.
    #[inline]
    pub fn check_sums(&mut self) {
        if let (tiles, Some(site)) = std::mem::take(&mut self.core.compute.summed) {
            let elements = u64::from(tiles) * (TILE * TILE) as u64;
            self.warn_at(site, ComputeFault::ScalerAppliedTwice { elements });
        }
    }
}
