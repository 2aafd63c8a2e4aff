//! The user's settings for git and package managers.
