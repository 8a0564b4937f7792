"""The results of ``fit`` and ``update``, in memory and in a result directory."""
