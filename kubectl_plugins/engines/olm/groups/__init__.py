"""OperatorGroups: who acts where, with which rights, and what has drifted."""
