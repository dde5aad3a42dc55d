"""Machine learning on NumPy arrays: multilayer perceptron ensembles, PLS model trees and neural IRT."""
