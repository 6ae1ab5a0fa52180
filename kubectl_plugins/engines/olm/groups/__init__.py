"""OperatorGroups: who acts where, with which permissions, and what has drifted."""
