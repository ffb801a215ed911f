//! Holds the features of every dependency steady.
