//! What a run wrote: `diff`, `apply`, `discard` and `drafts`.
