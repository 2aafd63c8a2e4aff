//! Stockade's grants, guarantees, results and refusals, as plain data.
