"""The parameters by which a method chooses its learner. Importing this does not import scikit-learn."""

from typing import Annotated, Literal

from pydantic import Field

TrainerName = Literal["momentum", "gdx", "rprop", "levenberg-marquardt", "bayesian", "genetic", "swarm"]

TrainerChoice = Annotated[TrainerName, Field(description="How a network's weights are found")]
Units = Annotated[int, Field(ge=1, le=32, strict=True, description="The size of the hidden layer")]
Rounds = Annotated[int, Field(ge=1, le=3000, strict=True, description="The most rounds of the search")]
