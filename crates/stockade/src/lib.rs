//! Run code that you did not write under an explicit grant, and learn exactly what held.
