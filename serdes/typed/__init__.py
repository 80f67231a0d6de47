"""Classes as events, in every format. Each format reads and writes plain values only."""
