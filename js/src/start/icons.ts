const icon = (shapes: string) =>
  `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 32 32" fill="none" stroke-width="2" ` +
  `stroke-linecap="round">${shapes}</svg>`;

/** Two classes' bands, drawing apart. */
export const VISFA_ICON = icon(
  '<path d="M2 13C14 13 16 2 30 2V13C18 13 14 19 2 19Z" fill="#8856c7" opacity=".35"/>' +
    '<path d="M2 17C14 17 18 19 30 19V30C16 30 14 23 2 23Z" fill="#1b9e77" opacity=".35"/>' +
    '<path d="M2 16C14 16 17 7.5 30 7.5" stroke="#8856c7"/>' +
    '<path d="M2 20C14 20 17 24.5 30 24.5" stroke="#1b9e77"/>',
);

/** A few units and their edges. */
export const GNG_ICON = icon(
  '<path d="M6 9L18 5L15 17L6 9L6 25L15 17L26 25L28 13L18 5M15 17L28 13" stroke="#8a93a6" stroke-width="1.5"/>' +
    '<g fill="#1b9e77"><circle cx="6" cy="9" r="3.5"/><circle cx="6" cy="25" r="3"/><circle cx="15" cy="17" r="4"/></g>' +
    '<g fill="#8856c7"><circle cx="18" cy="5" r="3"/><circle cx="28" cy="13" r="3"/><circle cx="26" cy="25" r="4"/></g>',
);
