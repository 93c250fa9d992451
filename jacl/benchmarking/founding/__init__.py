"""The five founding operators as benchmark cases: convolution, pad, and the stages around a matrix product."""
