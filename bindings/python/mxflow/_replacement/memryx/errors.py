"""The SDK's exceptions, which are mxflow's own classes."""

import mxflow

CompilerError = mxflow.CompileError
MxaError = mxflow.DeviceError
OperatorError = mxflow.UnsupportedError
ResourceError = mxflow.ResourceError
SimulatorError = mxflow.DeviceError
UtilityError = mxflow.InvalidError
