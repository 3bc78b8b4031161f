// What Shrinkage adds to Swagger UI.

const FORM = "multipart/form-data";

// Swagger hides the file chooser in a menu of media types. This puts a button beside the menu.
const uploadButton = () => ({
  wrapComponents: {
    contentType: (Menu, { React }) => (props) => {
      const canUpload = props.contentTypes?.includes(FORM) && props.value !== FORM;
      const button = { type: "button", className: "btn", onClick: () => props.onChange(FORM) };
      return React.createElement(
        "div",
        { className: "media-types" },
        React.createElement(Menu, props),
        canUpload && React.createElement("button", button, "Upload a file"),
      );
    },
  },
});

// Swagger keeps an edited body when the media type changes, and would show a form's state as JSON.
const freshBodies = () => ({
  statePlugins: {
    oas3: {
      wrapActions: {
        setRequestContentType: (change, { oas3Actions, oas3Selectors }) => ({ value, pathMethod }) => {
          if (value !== oas3Selectors.requestContentType(...pathMethod)) {
            oas3Actions.setRetainRequestBodyValueFlag({ value: false, pathMethod });
            oas3Actions.setRequestBodyValue({ value: undefined, pathMethod });
          }
          return change({ value, pathMethod });
        },
      },
    },
  },
});

// Otherwise a key given at the browser's prompt would go on reading after Logout.
const fullLogout = (prefix) => () => ({
  statePlugins: {
    auth: {
      wrapActions: {
        logout: (logOut) => (schemes) => {
          logOut(schemes);
          signOut(prefix);
        },
      },
    },
  },
});

// Runs an example job ahead of a request that needs its model, so that examples work in any order.
// Of `names`, one that holds another comes first.
const trainExampleFirst = (prefix, names) => async (request) => {
  const isJob = new URL(request.url, location).pathname === `${prefix}/jobs`;
  const name = names.find((own) => `${request.url} ${request.body}`.includes(own));
  if (isJob || !name) return request;
  const key = request.headers.Authorization;
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: key }) };
  if ((await fetch(`${prefix}/aliases/${name}`, { headers })).status === 404) {
    const { paths } = await (await fetch(`${prefix}/openapi.json`)).json();
    const jobs = Object.values(paths["/jobs"].post.requestBody.content["application/json"].examples);
    const job = jobs.find((example) => example.value.name === name);
    await fetch(`${prefix}/jobs?wait=60`, { method: "POST", headers, body: JSON.stringify(job.value) });
  }
  return request;
};
