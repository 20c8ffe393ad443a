//! The ops that a sequence plans by itself, with their default candidates.

use komorebi_device::cpp::signature::Type;

use super::{
    Sequence,
    plans::{kind, planned},
};
use crate::{
    Argument, Result, Tensor, Value,
    ops::{Elementwise, Gemv, Matmul, Plan, Weights},
};

impl Sequence {
    /// A [temporary](Self::temporary) like the tensor that a plan's `output` makes.
    ///
    /// # Errors
    /// For a [`Plan`] of your own, which does not say what it writes.
    pub fn output(&mut self, plan: &impl Plan) -> Result<Tensor> {
        let output = plan.describe_output().ok_or_else(|| {
            self.error("`output` knows only this crate's ops; for your own, use `temporary_in`")
        })?;
        output.make(|shape, format, layout| self.temporary_in(shape, format, layout))
    }

    /// Records the product of two tensors, and returns it as a [temporary](Self::temporary). For
    /// other settings, or an output of your own, [call](Self::call) a [`Matmul`]'s command.
    pub fn matmul(&mut self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        let plan = || Matmul::of(a, b)?.plan(&self.session);
        let plan = planned(&mut self.plans.matmuls, kind(a) + &kind(b), plan)?;
        let c = self.output(&plan)?;
        self.call(plan.command(a, b, &c)?);
        Ok(c)
    }

    /// Records a layer of weights applied to `x`, which is `[tokens, k]` or `[k]`, and returns the
    /// result as a [temporary](Self::temporary) in the format and layout of `x`.
    pub fn gemv(&mut self, weights: &Weights, x: &Tensor) -> Result<Tensor> {
        let tokens = x.shape().iter().rev().skip(1).rev().copied();
        let shape = Vec::from_iter(tokens.chain([weights.shape()[0]]));
        let y = self.temporary_in(shape, x.format(), x.layout())?;
        self.gemv_into(weights, x, &y).map(|()| y)
    }

    /// Like [`gemv`](Self::gemv), with the result in `y`.
    pub fn gemv_into(&mut self, weights: &Weights, x: &Tensor, y: &Tensor) -> Result<()> {
        let tokens = if let [tokens, _] = *x.shape() { tokens } else { 1 };
        let builder = Gemv::builder(weights, tokens).input_format(x.format()).layout(x.layout());
        let plan = || builder.output_format(y.format()).plan(&self.session);
        let key = format!("{} {} {}", weights.kind(), kind(x), y.format());
        let plan = planned(&mut self.plans.gemvs, key, plan)?.with_weights(weights)?;
        self.call(plan.command(x, y)?);
        Ok(())
    }

    /// Records a copy of `x` to `y`, which may have another format.
    pub fn copy(&mut self, x: &Tensor, y: &Tensor) -> Result<()> {
        let command = self.elementwise(x, y)?.convert(x, y)?;
        self.call(command);
        Ok(())
    }

    /// Records setting each element of `y` to `value`.
    pub fn fill(&mut self, value: f64, y: &Tensor) -> Result<()> {
        let command = self.elementwise(y, y)?.fill(value, y)?;
        self.call(command);
        Ok(())
    }

    /// Records adding `alpha` times `x` to `y`.
    pub fn axpy(&mut self, alpha: impl Argument<f32>, x: &Tensor, y: &Tensor) -> Result<()> {
        // A scalar has no value yet that the op could check.
        let alpha: Value = alpha.into();
        let constant = alpha.bits(Type::F32).map_or(1.0, |bits| f32::from_bits(bits as u32));
        let command = self.elementwise(x, y)?.axpy(constant, x, y)?;
        self.call(command.arg("alpha", alpha));
        Ok(())
    }

    fn elementwise(&mut self, x: &Tensor, y: &Tensor) -> Result<Elementwise> {
        let plan = || Elementwise::builder(x).output_format(y.format()).plan(&self.session);
        planned(&mut self.plans.elementwise, format!("{} {}", kind(x), y.format()), plan)
    }
}
