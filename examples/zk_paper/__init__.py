"""The experiments of Nakamula and others, arXiv:2410.19014, beside their published figures."""
