//! Where the layer comes from.

use std::{error::Error, fs};

use komorebi::{
    half::{bf16, f16},
    ndarray::{Array1, Array2},
};
use safetensors::{Dtype, SafeTensors, tensor::TensorView};

pub struct Layer {
    pub name: String,
    /// Outputs by inputs.
    pub w: Array2<f32>,
    pub bias: Array1<f32>,
}

/// Repeatable numbers from -1 to 1.
pub fn random(shape: (usize, usize), mut state: u32) -> Array2<f32> {
    Array2::from_shape_simple_fn(shape, || {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        state as i32 as f32 / i32::MAX as f32
    })
}

fn singles(tensor: &TensorView<'_>) -> Result<Vec<f32>, Box<dyn Error>> {
    let (pairs, fours) = (tensor.data().as_chunks().0.iter(), tensor.data().as_chunks().0.iter());
    Ok(match tensor.dtype() {
        Dtype::F32 => fours.map(|&bytes| f32::from_le_bytes(bytes)).collect(),
        Dtype::BF16 => pairs.map(|&bytes| bf16::from_le_bytes(bytes).into()).collect(),
        Dtype::F16 => pairs.map(|&bytes| f16::from_le_bytes(bytes).into()).collect(),
        other => return Err(format!("the layer is {other:?}; give F32, BF16 or F16").into()),
    })
}

impl Layer {
    pub fn random() -> Self {
        let bias = random((1, 300), 2).row(0).to_owned();
        Self { name: "random weights".into(), w: random((300, 200), 1), bias }
    }

    pub fn read(path: &str, name: Option<String>) -> Result<Self, Box<dyn Error>> {
        let bytes = fs::read(path)?;
        let file = SafeTensors::deserialize(&bytes)?;
        let matrices = file.iter().filter(|(_, tensor)| tensor.shape().len() == 2);
        let first =
            matrices.map(|(name, _)| name).min_by_key(|name| (!name.contains("mlp"), *name));
        let name = name.or(first.map(String::from)).ok_or("it has no matrix")?;
        let tensor = file.tensor(&name)?;
        let &[rows, columns] = tensor.shape() else {
            return Err(format!("{name} is {:?}, which is no matrix", tensor.shape()).into());
        };
        let mut w = Array2::from_shape_vec((rows, columns), singles(&tensor)?)?;
        // GPT-2 keeps these layers as inputs by outputs. Packing takes any strides.
        if [".c_attn.", ".c_fc.", ".c_proj."].iter().any(|part| name.contains(part)) {
            w.swap_axes(0, 1);
        }
        let bias =
            name.strip_suffix("weight").and_then(|stem| file.tensor(&format!("{stem}bias")).ok());
        let bias = bias.as_ref().map_or_else(|| Ok(vec![0.0; w.nrows()]), singles)?.into();
        Ok(Self { name, w, bias })
    }
}
