"""MLflow: tracked runs, registered models and their loader."""


class InstalledFirst:
    """MLflow imports this plugin as it starts, and with it the installed fewword. That is all that it is for.

    The oldest registered versions carry a package that is also called `fewword`. The first of them to be loaded would
    otherwise hide the installed one, which opens them all.
    """

    def in_context(self) -> bool:
        return False
