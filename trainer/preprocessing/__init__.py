"""Fits the input layers: scaling, thermometer codes, companding and whitening."""
