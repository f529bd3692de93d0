//! Typed LLM agents on a blackboard.
