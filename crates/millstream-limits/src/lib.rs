//! A trading limits monitor on FIX order flow.
