"""Navigator's errors, as Burnish's."""

from burnish._errors import Error, InputError

ModelNavigatorError = Error
ModelNavigatorConfigurationError = InputError
ModelNavigatorEmptyPackageError = InputError
ModelNavigatorModuleNotOptimizedError = InputError
ModelNavigatorNotFoundError = InputError
ModelNavigatorUserInputError = InputError
ModelNavigatorWrongParameterError = InputError


class ModelNavigatorRuntimeAnalyzerError(InputError):
    """No strategy found a runner."""
