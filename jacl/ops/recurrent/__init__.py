"""Layers that keep a state: LSTM, RNN and SVDF."""
