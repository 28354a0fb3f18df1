"""Reads which GPUs a library has code for, without CUDA's tools."""
