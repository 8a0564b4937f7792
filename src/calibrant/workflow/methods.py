"""The ``methods`` command: the methods, presets and recipes that a study can use."""

from calibrant.study.spec.catalogue import describe_entry, format_catalogue_overview


def methods(name: str | None = None) -> str:
    """List the methods, presets and recipes that a study can use, or describe one of them.

    Parameters
    ----------
    name : str, optional
        A method, preset or recipe. Letter case, hyphens and underscores are ignored.

    Returns
    -------
    str
        Without ``name``, a line for each entry. For a method, its description and default
        settings. For a preset or recipe, its study file.

    Examples
    --------
    >>> import calibrant
    >>> "max_components" in calibrant.methods("PLS")
    True
    """
    return describe_entry(name) if name else format_catalogue_overview()
